"""Runs the services of docker-compose.yml without containers.

Commands and files are the shipped ones, with hosts turned to 127.0.0.1, ports to free ones and paths to a folder.
"""

import os
import re
import subprocess
import sys

import yaml

from tests.services import kafka
from tests.support import ODDLOT, ROOT, free_port, program, wait_for

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PORTS = ("9092", "19092", "19093", "9464", "8501", "9090", "9093")
PROGRAMS = {"prometheus": "prometheus", "alertmanager": "prometheus-alertmanager"}
# The shipped waits add up to minutes. With this set, they are left as they are.
REAL_TIME = bool(os.environ.get("ODDLOT_REAL_TIME"))


class Stack:
    def __init__(self, folder, webhook_url):
        self.folder, self._webhook_url = folder, webhook_url
        self._ports = {port: str(free_port()) for port in PORTS}
        self._processes = {}
        mounts = [volume.split(":")[:2] for service in SERVICES.values() for volume in service["volumes"]]
        self._paths = sorted({target for _, target in mounts}, key=len, reverse=True)
        for source, target in mounts:
            self._mount(source, folder / target.lstrip("/"))

    def address(self, port):
        return f"127.0.0.1:{self._ports[str(port)]}"

    def start(self, name):
        command = [self._local(part) for part in SERVICES[name].get("command", [])]
        if name == "kafka":
            command = self._kafka_command()
        else:
            command.insert(0, program(PROGRAMS[name]) if name in PROGRAMS else ODDLOT)
        with open(self.folder / f"{name}.log", "a") as log:
            self._processes[name] = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def wait_until_healthy(self, name):
        _, tool, *arguments = SERVICES[name]["healthcheck"]["test"]
        check = [sys.executable if tool == "python" else program(tool), *map(self._local, arguments)]
        self.wait_for(lambda: subprocess.run(check, capture_output=True).returncode == 0)

    def wait_for(self, condition):
        def holds():
            for name, process in self._processes.items():
                assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]
            return condition()

        return wait_for(holds, 300)

    def stop(self, name):
        process = self._processes.pop(name)
        process.terminate()
        return process.wait(60)

    def close(self):
        for process in self._processes.values():
            process.kill()
            process.wait()

    def _local(self, text):
        text = re.sub(rf"\b({'|'.join(SERVICES)})(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: self._ports[port[0]], text)
        return re.sub(rf"(?:^|(?<==)|(?<=:///))(?={'|'.join(self._paths)})", str(self.folder), text)

    def _mount(self, source, target):
        if not source.startswith("."):
            target.mkdir(parents=True, exist_ok=True)
            return
        origin = ROOT / source
        for file in [origin] if origin.is_file() else origin.glob("*.yml"):
            copy = target / file.relative_to(origin)
            copy.parent.mkdir(parents=True, exist_ok=True)
            text = re.sub(
                r"# (webhook_configs.*)https://[^\"]+", rf"\1{self._webhook_url}", self._local(file.read_text())
            )
            copy.write_text(text if REAL_TIME else _hurried(text))

    def _kafka_command(self):
        """What the image does: each KAFKA_ variable becomes a property, and the log folder is formatted."""
        variables = SERVICES["kafka"]["environment"]
        lines = [f"{name[6:].lower().replace('_', '.')}={self._local(value)}\n" for name, value in variables.items()]
        properties = self.folder / "server.properties"
        properties.write_text("".join(lines))
        kafka.fetch_jars()
        java = [program("java"), *kafka.JVM_FLAGS, "-cp", kafka.HOME / "libs/*"]
        formatting = ["kafka.tools.StorageTool", "format", "-t", "b2RkbG90LWNvbXBvc2UtMQ", "-c", properties]
        subprocess.run([*java, *formatting], check=True, capture_output=True)
        return [*java, "kafka.Kafka", properties]


def _hurried(text):
    text = re.sub(r"\b(for|scrape_interval|evaluation_interval|group_wait|group_interval): \w+", r"\1: 1s", text)
    return text.replace("[metrics]\n", '[metrics]\nhold = "3s"\n')
