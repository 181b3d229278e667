from tests.durability.forking import fork_server  # noqa: F401
from tests.durability.s3_server import s3  # noqa: F401
