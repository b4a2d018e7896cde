import pytest

from oddlot._monitor.config import load_config
from oddlot._monitor.errors import OddlotError

LEAST = '[fields]\ntime = "t"\nvalues = ["a", "b"]\n'


def test_only_time_and_values_are_required(tmp_path):
    (tmp_path / "c.toml").write_text(LEAST, encoding="utf-8-sig")
    assert load_config(tmp_path / "c.toml").columns == ["t", "a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST + 'reportr = "r"', "unknown key 'reportr'. Did you mean 'reporter'?"),
        (LEAST + "[alert]", "Did you mean 'alerts'?"),
        (LEAST + '[alerts]\ndetectors = ["madd"]', "unknown detector 'madd'. Did you mean 'mad'?"),
        (LEAST + "[alerts]\nrate = 5", "alerts.rate"),
        (LEAST + "[alerts]\nclose_after = 5", "not a duration"),
        (LEAST + 'relations = ["a = c"]', "the relation 'a = c'"),
        (LEAST + '[calendar]\ntime_zone = "Europe/Londn"', "Did you mean 'Europe/London'?"),
        (LEAST + '[reporters.X]\nholidays = ["Narnia"]', "no holidays are known for 'Narnia'"),
        (LEAST + '[[rules]]\nfield = "a"', "a rule needs"),
        ('[fields]\ntime = "t"', "`fields.values` is required"),
        ('[fields]\ntime = "t"\nvalues = ["a", "a"]', "each column once"),
        ('[fields]\ntime = ""\nvalues = ["a"]', "fields.time"),
        ("[fields", "not valid TOML"),
    ],
)
def test_a_wrong_configuration_says_what_is_wrong(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(OddlotError) as error:
        load_config(tmp_path / "c.toml")
    assert message in str(error.value)


def test_a_missing_file_says_how_to_get_one(tmp_path):
    with pytest.raises(OddlotError, match="oddlot init"):
        load_config(tmp_path / "none.toml")
