#!/usr/bin/env python3
"""What Caucus adds to a deliberation task.

Usage: bench/deliberation.py [CAUCUS]     (needs nats-server)

exec: the time from starting a process to its exit, in turns with a minimal Python exec agent.
worker: the time from publishing a task to hearing its result, one task at a time, which includes
this client and the server; then the rate and the worker's CPU time when tasks are queued.
"""
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

EXEC_RUNS, SINGLE_TASKS, QUEUED_TASKS = 200, 2000, 10000

LUA_AGENT = 'function propose(context) return "Do: " .. context.task_description end'
PYTHON_AGENT = """
import json, sys
context = json.load(sys.stdin)["context"]
reply = {"thought_process": "", "content": "Do: " + context["task_description"]}
print("___NSED_START___", json.dumps(reply), "___NSED_END___", sep="\\n")
"""
CONTEXT = {"task_description": "Make it faster.", "round_number": 1, "total_rounds": 3,
           "phase": "Proposing", "competitor_summaries": [], "previous_critiques": []}
ANSWER = b"Do: Make it faster."


def summary(seconds):
    return (f"median {statistics.median(seconds) * 1e3:.2f} ms, "
            f"p99 {statistics.quantiles(seconds, n=100)[-1] * 1e3:.2f} ms")


def measure_exec(caucus, folder):
    envelope = json.dumps({"phase": "propose", "context": CONTEXT}).encode()
    commands = {"caucus exec": [caucus, "exec", "agent.lua"], "Python": [sys.executable, "agent.py"]}
    times = {name: [] for name in commands}
    for _ in range(EXEC_RUNS):
        for name, command in commands.items():
            start = time.perf_counter()
            run = subprocess.run(command, input=envelope, stdout=subprocess.PIPE, cwd=folder, check=True)
            times[name].append(time.perf_counter() - start)
            assert ANSWER in run.stdout
    for name, seconds in times.items():
        print(f"{name}: {summary(seconds)}")
    ours, theirs = map(statistics.median, times.values())
    print(f"caucus exec takes {ours / theirs:.2f} of the time of {sys.executable}")


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=20)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(b'CONNECT {"verbose":false}\r\nSUB reply 1\r\n'
                            b"SUB nsed.*.result.1.bench.propose 2\r\n")

    def publish(self, subject, value, reply=""):
        data = json.dumps(value)
        self.socket.sendall(f"PUB {subject} {reply} {len(data)}\r\n{data}\r\n".encode())

    def receive(self):
        while not (line := self.input.readline()).startswith(b"MSG"):
            assert line, "the server hung up"
            if line.startswith(b"PING"):
                self.socket.sendall(b"PONG\r\n")
        return self.input.read(int(line.split()[-1]) + 2)


def start(stack, command, ready, folder):
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True,
                               env={"PATH": os.environ["PATH"] + ":/usr/sbin"})
    stack.callback(process.wait)
    stack.callback(process.terminate)
    assert any(ready in line for line in process.stderr), f"{command[0]} did not start"
    return process


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_worker(caucus, folder, stack):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start(stack, ["nats-server", "-a", "127.0.0.1", "-p", str(port), "-js", "-sd", "."],
          "Server is ready", folder)
    client = Client(port)
    client.publish("$JS.API.STREAM.CREATE.sphera_jobs",
                   {"name": "sphera_jobs", "subjects": ["sphera.jobs.manifest.>", "nsed.*.task.>"]}, "reply")
    assert b"error" not in client.receive()
    worker = start(stack, [caucus, "agent.lua", "--id", "bench", "--state-dir", "state",
                           "--nats-url", f"nats://127.0.0.1:{port}"], "taking deliberation tasks", folder)

    times = []
    for job in range(SINGLE_TASKS):
        begin = time.perf_counter()
        client.publish(f"nsed.single{job}.task.bench.propose", CONTEXT)
        assert ANSWER in client.receive()
        times.append(time.perf_counter() - begin)
    print(f"worker, from task to result: {summary(times)}")

    begin, cpu = time.perf_counter(), cpu_seconds(worker)
    for job in range(QUEUED_TASKS):
        client.publish(f"nsed.queued{job}.task.bench.propose", CONTEXT)
    for _ in range(QUEUED_TASKS):
        assert ANSWER in client.receive()
    print(f"worker, with a queue: {QUEUED_TASKS / (time.perf_counter() - begin):.0f} tasks/s, "
          f"{(cpu_seconds(worker) - cpu) / QUEUED_TASKS * 1e3:.3f} ms of CPU each")


def main():
    caucus = str(Path(sys.argv[1] if len(sys.argv) > 1 else "build/caucus").resolve())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "agent.lua").write_text(LUA_AGENT)
        (folder / "agent.py").write_text(PYTHON_AGENT)
        measure_exec(caucus, folder)
        measure_worker(caucus, folder, stack)


if __name__ == "__main__":
    main()
