"""From Apache Kafka to the store on wider messages and with kafka-python, and `oddlot publish`."""

from benchmarks.live import costs, new_site
from benchmarks.timing import Row, print_rows, scaled, timed_command
from benchmarks.workloads import Workload, has_real_data, real_wide_day, shaped, simulated_fx
from tests.services.kafka import Broker, apache_kafka


def _publishing(broker: Broker, workload: Workload) -> Row:
    with new_site(broker, workload) as site:
        (site.folder / "feed").mkdir()
        wall = timed_command("publish", workload.write(site.folder / "feed/feed.csv"), "--config", site.path).wall
    return Row("publish: simulated FX from CSV, start-up included", len(workload.frame) / wall, "records/s")


def measure() -> list[Row]:
    simulated = simulated_fx(scaled(500_000))
    with apache_kafka() as broker:
        rows = costs(broker, "2 fields", shaped(scaled(500_000)), "kafka-python")
        if has_real_data():
            rows += costs(broker, "real FX, 112 columns", real_wide_day(scaled(90_000)))
        return [*rows, *costs(broker, "simulated FX", simulated), _publishing(broker, simulated)]


if __name__ == "__main__":
    print_rows(measure())
