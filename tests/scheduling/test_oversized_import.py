"""An import with values above MAX_MAGNITUDE is rejected, unless it is already stored."""

import numpy as np
import pytest

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    post_documents,
    read_json,
    request_word,
)
from tests.scheduling.helpers import generate_texts, run_task
from wordgraft.core.formats import value_range as ranges
from wordgraft.core.training import imports

OVERSIZED_FILE = b"w0 3e38 3e38\nw1 -3e38 3e38\n"


def test_oversized_import_fails_with_its_line(api):
    response = api.post(f"{MODEL_PATH}/import?wait=true", content=OVERSIZED_FILE)
    assert "'w0' at line 1 has a value of magnitude 3e+38" in response.text
    assert request_word(api, "w0").status_code == 404


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_retrain_repairs_a_model_imported_before_the_limit(api, monkeypatch):
    create_model(api)
    with monkeypatch.context() as patch:
        patch.setattr(ranges, "MAX_MAGNITUDE", np.inf)
        patch.setattr(imports, "_estimate_scale", lambda _: np.inf)
        assert_succeeded(api.post(f"{MODEL_PATH}/import?wait=true", content=OVERSIZED_FILE))
        post_documents(api, *generate_texts(0))
    assert read_json(request_word(api, "w0"))["vector"] == [None, None]
    run_task(api, "retrain")
    assert None not in read_json(request_word(api, "w0"))["vector"]
