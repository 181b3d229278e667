import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wordgraft.core import InvalidInput, Settings
from wordgraft.core.text.tokenizer import split


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The cat's 2nd-best 'toy'.", "the cat's 2nd best toy"),
        ("caf\u00e9 cafe\u0301 don't don\u2019t", "café café don't don't"),
        ("小猫喝水。小狗吃肉。", "小 猫 喝 水 小 狗 吃 肉"),
        ("コーヒーをください", "コーヒー をください"),
        ("हिन्दी भाषा, தமிழ்", "हिन्दी भाषा தமிழ்"),
        ("Привет ΟΔΟΣ مَرْحَبًا 한국어", "привет οδος مَرْحَبًا 한국어"),
        ("می\u200cخواهم col·lecció hy\u00adphen", "می\u200cخواهم col·lecció hyphen"),
        ("\ufeffa\r\nb\x00c\u00a0d 🙂", "a b c d"),
        ("short " + "x" * 1001 + " kept", "short kept"),
    ],
)
def test_split_finds_token_boundaries_in_unicode_scripts(text, expected):
    assert split(text, Settings()) == expected.split(" ")


def test_whitespace_tokenizer_preserves_punctuation_and_case():
    whitespace_settings = Settings(tokenizer="whitespace", lowercase=False)
    assert split("and/or\tC++ 50%\u00a0SKU-7a", whitespace_settings) == [
        "and/or",
        "C++",
        "50%",
        "SKU-7a",
    ]


def test_split_handles_more_tokens_than_initial_table_capacity():
    tokens = [f"w{index}" for index in range(150_000)]
    assert split(" ".join(tokens * 2), Settings()) == tokens * 2


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.binary(max_size=30) | st.text(max_size=30).map(str.encode))
def test_split_is_idempotent_or_rejects_invalid_utf8(data):
    try:
        tokens = split(data, Settings())
    except InvalidInput:
        with pytest.raises(UnicodeDecodeError):
            data.decode()
    else:
        assert all(tokens)
        assert split(" ".join(tokens), Settings()) == tokens
