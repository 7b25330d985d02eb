#!/usr/bin/env python3
"""Measure `caucus serve` from outside, with its state on a real disk.

  bench/service.py [votes] [count] [tasks] [routes] [election] [elect]      by default, all

  votes     --count votes for one public and one private task, from 64 connections: the rate over
            the first and the last tenth, the closing vote, and the slowest get-status in the count
  count     a Schulze count of --count full rankings of 20 options: its time, the service's peak
            memory, and the slowest small election meanwhile
  tasks     creates --count tasks; the rate of votes, and the time of an agent's two catch-up
            queries, before and after; then the time and memory of a start
  routes    each route and client command, on a private task of --count voters that has a tenth as
            many options, among a tenth as many tasks: its time, and the slowest get-status of
            another task meanwhile
  election  creation to the last on_result of three agent processes, over Redis
  elect     the whole of `caucus elect examples/peer_election.lua --json`

Prints one JSON line for each. The binary is $CAUCUS, or build/caucus. Needs curl and
redis-server.
"""
import argparse
import contextlib
import http.client
import json
import os
import random
import select
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CAUCUS = os.environ.get("CAUCUS", str(ROOT / "build/caucus"))
ENVIRONMENT = {"PATH": os.environ["PATH"]}
CONNECTIONS = 64


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, env=ENVIRONMENT, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(check):
    deadline = time.monotonic() + 120
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(check)
        time.sleep(0.005)
    return value


def task(voters=(), **changes):
    payload = json.loads((ROOT / "examples/assign_job.json").read_text())
    payload["social_task"].update(properties={}, org_ids=list(voters), **changes)
    payload["social_task"]["access_type"] = "private" if voters else "public"
    return payload


def votes(task_id, voters, ballot=lambda: {"selected_option": "south"}):
    return [{"vote_id": voter, "social_task_id": task_id, "submitter_subject_id": voter,
             "vote_data": ballot(), "qualified": False,
             "submission_time": "1970-01-01T00:00:00"} for voter in voters]


def random_ids(count):
    return [os.urandom(8).hex() for _ in range(count)]


class Service:
    def __init__(self, port, pid):
        self.port, self.pid = port, pid
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def ask(self, path, body=None):
        self.connection.request("GET" if body is None else "POST", path,
                                None if body is None else json.dumps(body).encode(),
                                {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        answer = json.load(response)
        assert response.status < 300, answer
        return answer

    def create(self, payload):
        return self.ask("/submit-social-choice-task", payload)["social_task_id"]

    def peak_mb(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024

    def is_complete(self, task_id):
        return self.ask(f"/get-status/{task_id}")["status"] == "complete"

    def flood(self, path, bodies):
        """Posts them all, one at a time on each connection. Returns when each was answered."""
        head = (f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                "Content-Length: %d\r\n\r\n").encode()
        texts = (json.dumps(body).encode() for body in bodies)
        waiting = [head % len(text) + text for text in texts][::-1]
        total, times, sockets = len(waiting), [], {}
        with select.epoll() as poll, contextlib.ExitStack() as stack:
            for _ in range(min(CONNECTIONS, total)):
                client = stack.enter_context(socket.create_connection(("127.0.0.1", self.port)))
                sockets[client.fileno()] = client
                poll.register(client, select.EPOLLIN)
                client.sendall(waiting.pop())
            while len(times) < total:
                for descriptor, _ in poll.poll():
                    client, answer = sockets[descriptor], b""
                    while not answer.endswith(b"}"):
                        piece = client.recv(4096)
                        assert piece, "the service hung up"
                        answer += piece
                    assert answer.startswith(b"HTTP/1.1 20") and b":false" not in answer, answer
                    times.append(time.perf_counter())
                    if waiting:
                        client.sendall(waiting.pop())
        return times


@contextlib.contextmanager
def serving_from(state, *flags):
    log = Path(state, "log")
    command = [CAUCUS, "serve", "--listen", "127.0.0.1:0", "--state-dir", state, *flags]
    with log.open("w") as file, running(command, stderr=file) as process:
        line = wait_for(lambda: [x for x in log.read_text().splitlines() if "listening" in x])
        yield Service(int(line[0].rsplit(":", 1)[1]), process.pid)


@contextlib.contextmanager
def serving(folder, *flags):
    with tempfile.TemporaryDirectory(dir=folder) as state, serving_from(state, *flags) as service:
        yield service


def rate(times):
    return round((len(times) - 1) / (times[-1] - times[0]))


def timed(action):
    start = time.perf_counter()
    result = action()
    return (time.perf_counter() - start) * 1000, result


def median_ms(action, runs):
    return round(statistics.median(timed(action)[0] for _ in range(runs)), 2)


def measure_votes(options):
    voters, tenth = random_ids(options.count), options.count // 10
    for access, payload in ("public", task(duration=options.count)), ("private", task(voters)):
        with serving(options.folder, "--max-body", "64") as service:
            task_id = service.create(payload)
            *most, last = votes(task_id, voters)
            times = service.flood("/submit-vote", most)
            last_ms, _ = timed(lambda: service.ask("/submit-vote", last))
            waits, answer = [], {}
            while answer.get("status") != "complete":
                wait, answer = timed(lambda: service.ask(f"/get-status/{task_id}"))
                waits.append(wait)
                time.sleep(0.001)
            counted = time.perf_counter()
            assert len(service.ask(f"/get-report/{task_id}")["votes"]) == options.count
        yield {"access": access, "votes_per_s": rate(times), "first_tenth": rate(times[:tenth]),
               "last_tenth": rate(times[-tenth:]), "count_ms": round((counted - times[-1]) * 1000),
               "last_vote_ms": round(last_ms, 1),
               "slowest_status_during_count_ms": round(max(waits), 1)}


def measure_count(options):
    ids = [f"option-{i}" for i in range(20)]
    payload = task(duration=options.count)
    payload["subject_spec"]["voting_options"] = dict(zip(ids, ids))
    for step in "voting_pqt", "evaluation":
        payload["evaluation_spec"][step] = {"mode": "function", "function_id": "schulze"}
    random.seed(5)

    def hold_small():
        small_id = service.create(task(duration=1))
        service.ask("/submit-vote", votes(small_id, ["north"])[0])
        wait_for(lambda: service.is_complete(small_id))

    with serving(options.folder) as service:
        task_id = service.create(payload)
        times = service.flood("/submit-vote", votes(
            task_id, random_ids(options.count), lambda: {"ranking": random.sample(ids, len(ids))}))
        small = []
        wait_for(lambda: small.append(timed(hold_small)[0]) or service.is_complete(task_id))
        yield {"votes_per_s": rate(times), "count_s": round(time.perf_counter() - times[-1], 2),
               "peak_mb": service.peak_mb(), "slowest_small_election_ms": round(max(small))}


def measure_tasks(options):
    def probe(service):
        task_id = service.create(task(duration=options.count))
        times = service.flood("/submit-vote", votes(task_id, random_ids(options.count // 5)))
        since = {"$gte": "2999-01-01T00:00:00.000000"}
        times_of = [{key: since} for key in ("scheduled_time", "creation_time", "started_at")]
        filters = {"open": {"status": "started", "$or": times_of},
                   "ended": {"status": "complete", "report_json.evaluated_at": since}}
        return {"votes_per_s": rate(times), **{
            f"{name}_query_ms": median_ms(
                lambda: service.ask("/generic-query/social_task_core_data", query), 9)
            for name, query in filters.items()}}

    with tempfile.TemporaryDirectory(dir=options.folder) as state:
        with serving_from(state) as service:
            before = probe(service)
            times = service.flood("/submit-social-choice-task", [task("abc")] * options.count)
            after = probe(service)
        start = time.perf_counter()
        with serving_from(state) as service:
            yield {"tasks_per_s": rate(times), "before": before, "after": after,
                   "start_ms": round((time.perf_counter() - start) * 1000),
                   "start_mb": service.peak_mb()}


def slowest_status_during(service, task_id, action):
    """The milliseconds of `action`, and of the slowest get-status on another connection."""
    other, waits, done = Service(service.port, service.pid), [], threading.Event()

    def probe():
        while not waits or not done.wait(0.001):
            waits.append(timed(lambda: other.is_complete(task_id))[0])

    thread = threading.Thread(target=probe)
    thread.start()
    try:
        milliseconds, _ = timed(action)
    finally:
        done.set()
        thread.join()
    return round(milliseconds, 1), round(max(waits), 1)


def measure_routes(options):
    voters, choices = random_ids(options.count), [f"o{i}" for i in range(options.count // 10)]
    payload = task(voters)
    payload["subject_spec"]["voting_options"] = dict(zip(choices, choices))
    figures = {}

    def run(name, *command):
        output = Path(state, name.replace("/", " "))
        with output.open("w") as file:
            figures[name] = slowest_status_during(service, small_id, lambda: subprocess.run(
                command, stdout=file, check=True,
                env={**ENVIRONMENT, "VOTING_URL": f"http://127.0.0.1:{service.port}"}))
        return output

    def route(name, path, body=None):
        file = Path(state, "body")
        file.write_text(json.dumps(body))
        run(name, "curl", "-sSf", f"http://127.0.0.1:{service.port}{path}",
            *(["--json", f"@{file}"] if body is not None else []))

    with tempfile.TemporaryDirectory(dir=options.folder) as state:
        with serving_from(state, "--max-body", "64") as service:
            small_id, task_id = service.create(task("abc")), service.create(payload)
            service.flood("/submit-social-choice-task", [task("abc")] * len(choices))
            for name in "parse-social-choice-task", "submit-social-choice-task":
                route(name, f"/{name}", payload)
            run("task create", CAUCUS, "task", "create", Path(state, "body"))
            *most, last_but_one, _ = votes(task_id, voters,
                                           lambda: {"selected_option": random.choice(choices)})
            service.flood("/submit-vote", most)
        with serving_from(state) as service:
            route("get-status after a start", f"/get-status/{task_id}")
            route("submit-vote after a start", "/submit-vote", last_but_one)
            run("vote", CAUCUS, "vote", task_id, "--id", voters[-1], *choices)
            run("task wait", CAUCUS, "task", "wait", task_id)
            for name in ("get-status", "is-live-streaming-enabled", "get-report",
                         "get-full-task-bundle"):
                route(name, f"/{name}/{task_id}")
            for name, collection, query in (
                    ("tasks by voter", "social_task_core_data", {"org_ids": "nobody"}),
                    ("tasks by winner", "social_task_core_data", {"report_json.winners": "x"}),
                    ("votes by task", "votes", {"social_task_id": task_id}),
                    ("votes by a list", "votes", {"vote_id": {"$in": voters[:len(choices)]}})):
                route(f"query {name}", f"/generic-query/{collection}", query)
            run("task list", CAUCUS, "task", "list")
            for name in "status", "report":
                run(f"task {name}", CAUCUS, "task", name, task_id)
            report = run("task report --json", CAUCUS, "task", "report", task_id, "--json")
            run("tally", CAUCUS, "tally", report, "--rule", "plurality")
    for name, (milliseconds, slowest) in figures.items():
        yield {"what": name, "ms": milliseconds, "slowest_status_ms": slowest}


def measure_election(options):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    redis = ["--redis-url", f"redis://127.0.0.1:{port}"]
    peers = ["north", "south", "west"]
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder))
        stack.enter_context(running(["redis-server", "--bind", "127.0.0.1", "--port", port,
                                     "--save", ""], stdout=subprocess.DEVNULL))
        service = stack.enter_context(serving(folder, *redis))
        script = Path(folder, "peer.lua")
        script.write_text('function choose() return "south" end function on_result(id) print(id) end')
        agents = [stack.enter_context(running(
            [CAUCUS, script, "--id", peer, "--state-dir", folder, "--log-level", "error", *redis,
             "--voting-url", f"http://127.0.0.1:{service.port}"], stdout=subprocess.PIPE))
            for peer in peers]
        payload = task(peers)

        def hold():
            task_id = service.create(payload)
            assert all(agent.stdout.readline().strip() == task_id for agent in agents)

        hold()  # waits for everyone to connect
        times = sorted(timed(hold)[0] for _ in range(100))
    yield {"median_ms": round(times[50], 1), "slowest_of_100_ms": round(times[-1], 1)}


def measure_elect(_):
    command = [CAUCUS, "elect", ROOT / "examples/peer_election.lua", "--json"]
    yield {"median_ms": median_ms(
        lambda: subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True), 21)}


def main():
    workloads = {"votes": measure_votes, "count": measure_count, "tasks": measure_tasks,
                 "routes": measure_routes, "election": measure_election, "elect": measure_elect}
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload", nargs="*", default=list(workloads))
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--folder", default=Path(CAUCUS).parent,
                        help="where the state goes; by default beside the binary")
    options = parser.parse_args()
    for name in options.workload:
        if name not in workloads:
            parser.error(f"no workload is called {name}")
        for figures in workloads[name](options):
            print(json.dumps({"workload": name, **figures}), flush=True)


if __name__ == "__main__":
    main()
