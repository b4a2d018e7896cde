from tests.replay.sources import drills
from tests.replay.sources.sites import FolderSite, TableSite


def test_a_folder_of_real_days_survives_kills_and_equals_a_replay(tmp_path):
    files, settings = drills.credit_days(6)
    with FolderSite(tmp_path, settings) as site:
        drills.drill_folder(site, files, kills=3)


def test_a_table_with_concurrent_writers_survives_kills(tmp_path, postgres_url):
    files, settings = drills.credit_days(3)
    with TableSite(tmp_path, postgres_url, settings) as site:
        drills.drill_table(site, files, kills=3)
