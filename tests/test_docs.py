"""The docs' examples work, their links lead somewhere, and their references are complete."""

import re
import tomllib
import typing

import pytest

import oddlot
from oddlot._monitor.config import Config, parse_config
from oddlot._monitor.settings.base import Section
from oddlot._replay.simulation import CONFIG_TOML, faulty_feed
from oddlot.cli import app
from tests import support

PAGES = sorted([*support.ROOT.glob("*.md"), *support.ROOT.glob("docs/*.md")])
EVERYTHING = "\n".join(page.read_text() for page in PAGES)


def blocks(language):
    found = [
        (page.name, block)
        for page in PAGES
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    ]
    return [pytest.param(block, id=name) for name, block in found]


def keys_of(section):
    for key, field in section.model_fields.items():
        yield key
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from keys_of(kind)


def test_every_configuration_key_is_documented():
    assert [key for key in keys_of(Config) if not re.search(rf"`(\w+\.)*{key}`", EVERYTHING)] == []


def test_every_command_and_public_name_is_documented():
    page = (support.ROOT / "docs/commands.md").read_text()
    listed = [command.name or command.callback.__name__ for command in app.registered_commands]
    assert [name for name in listed if f"`oddlot {name}" not in page] == []
    assert [name for name in oddlot.__all__ if f"`oddlot.{name}" not in page] == []


def test_nothing_says_to_install_by_a_name_that_is_not_ours():
    folders = ("detectors", "monitor", "replay", "dashboards", "oddlot/commands")
    files = [*PAGES, *(path for folder in folders for path in (support.ROOT / folder).rglob("*.py"))]
    assert [path.name for path in files if re.search(r"oddlot\[|install ['\"]?oddlot", path.read_text("utf-8"))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("block", blocks("toml"))
def test_configuration_examples_are_valid(block):
    example = tomllib.loads(block)
    if "auth" not in example:  # That one is Streamlit's.
        example["fields"] = {"time": "t", "values": ["v"]} | example.get("fields", {})
        assert parse_config(example).columns


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (feed, _) = tmp_path_factory.mktemp("docs"), faulty_feed(per_day=1_000)
    feed.write_csv(folder / "trades.csv")
    (folder / "oddlot.toml").write_text(CONFIG_TOML)
    support.oddlot("replay", "trades.csv", "--store", "sqlite:///oddlot.db", cwd=folder)
    return folder


@pytest.mark.parametrize("block", blocks("python"))
def test_python_examples_run(block, folder, monkeypatch):
    monkeypatch.chdir(folder)
    exec(block, {"oddlot": oddlot})
