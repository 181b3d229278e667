"""Importing this loads the service and its kernels, once, in the parent of all forked servers."""

import psycopg  # noqa: F401

import wordgraft.service.server  # noqa: F401
from wordgraft.core import warmup
from wordgraft.core.runtime.threads import get_cpu_count

get_cpu_count()
warmup.warm_up_queries()
warmup.warm_up_training()
