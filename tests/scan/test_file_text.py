import pytest

from codeeraser.scan.text.decoding import HEAD_BYTES, decode, is_binary
from tests.scan.fakes import Fakes, found


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("gbk", "数据库配置"),
        ("shift_jis", "データベース"),
        ("cp1251", "Настройки"),
        ("cp1252", "“é”"),
    ],
)
def test_a_code_page_changes_no_value(encoding, comment):
    secret = Fakes().password()
    data = f'# {comment * 9}\npassword = "{secret}"\n'.encode(encoding)
    assert decode(data) == data.decode("latin-1")
    assert found(decode(data), "a.py") == [secret]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_character_may_lie_across_the_end_of_the_head(encoding):
    for length in range(HEAD_BYTES // 2 - 4, HEAD_BYTES // 2 + 1):
        text = "a" * length + "📚📚 end"
        assert decode(text.encode(encoding)) == text
        assert not is_binary(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_tells_the_encoding(encoding):
    assert decode("\ufeffé📚 end\r\n".encode(encoding)) == "é📚 end\r\n"


def test_random_bytes_are_binary():
    assert all(decode(Fakes(seed).random.randbytes(5000)) is None for seed in range(50))
