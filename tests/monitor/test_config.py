import pytest

from oddlot._monitor.config import load_config, parse_config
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


@pytest.mark.parametrize(
    "ending",
    [
        "?password=ab&hunter=x",
        "?password=ab&hunter",
        "?sslpassword=ab&sslmode=require&hunter=x",
        "?oauth_client_secret=ab&hunter=x",
        "?odbc_connect=UID%3Du%3BPWD%3Dab&hunter=x",
        "&password=hunter",
        ";PWD=hunter",
        "?sslmode=require?password=hunter",
    ],
)
@pytest.mark.parametrize("table", ["[store]", '[source]\ntable = "t"\ncursor = "n"'])
def test_a_url_whose_secret_a_driver_would_quote_is_refused(tmp_path, table, ending):
    path = tmp_path / "oddlot.toml"
    path.write_text(f'[fields]\ntime = "t"\nvalues = ["v"]\n{table}\nurl = "postgresql://me@127.0.0.1/db{ending}"')
    with pytest.raises(OddlotError, match="a password or other secret") as failure:
        load_config(path)
    assert "hunter" not in str(failure.value)


def test_an_escaped_secret_may_stand_before_other_options_and_is_not_shown():
    url = "postgresql://me@127.0.0.1/db?password=ab%26hunter&sslmode=require&"
    config = parse_config({"fields": {"time": "t", "values": ["v"]}, "store": {"url": url}})
    assert config.store.url == url
    assert "hunter" not in config.model_dump_json() + repr(config)


@pytest.mark.parametrize(
    "kafka",
    [
        {"registry": {"url": "https://127.0.0.1?token=hunter"}},
        {"options": {"sasl.oauthbearer.token.endpoint.url": "https://127.0.0.1?client_secret=hunter"}},
    ],
)
def test_no_secret_stands_in_a_url_for_kafka(kafka):
    with pytest.raises(OddlotError, match="in `kafka") as failure:
        parse_config({"fields": {"time": "t", "values": ["v"]}, "kafka": kafka})
    assert "hunter" not in str(failure.value)
