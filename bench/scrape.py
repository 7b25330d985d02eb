#!/usr/bin/env python3
"""How much scraping the status server delays votes.

Usage: bench/scrape.py [CAUCUS] [AGENTS]     (needs redis-server)

Every agent gets one election that stays open. Then one agent is invited again and again, and the
time from each invitation to its ballot is taken: in turns with no scraper, and with one that
fetches a path without pause.
"""
import http.client
import http.server
import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

ROUNDS, VOTES_PER_ROUND = 5, 100
ballots = queue.SimpleQueue()


class Service(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b"[]" if "generic-query" in self.path else b'{"status": "started"}'
        if "submit-vote" in self.path:
            ballots.put(time.perf_counter())
            body = b'{"status": "accepted", "qualified": true}'
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    do_GET = do_POST = answer

    def handle(self):
        with suppress(ConnectionError):  # the host is killed at the end
            super().handle()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch(port, path):
    """Returns the status, and the seconds taken."""
    start, connection = time.perf_counter(), http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path)
    response = connection.getresponse()
    response.read()
    connection.close()
    return response.status, time.perf_counter() - start


def wait_until_ready(port):
    for _ in range(600):
        with suppress(OSError):
            if fetch(port, "/readyz")[0] == 200:
                return
        time.sleep(0.1)
    sys.exit("caucus did not become ready")


def invite(redis, agent, task):
    info = {"social_task_id": task, "voting_options_map": {"a": "A"}}
    message = json.dumps({"event_type": "voting_invite", "event_data": {"voting_info": info}})
    redis.sendall(f"PUBLISH agent-{agent} '{message}'\r\n".encode())


def time_votes(redis, prefix):
    for i in range(VOTES_PER_ROUND):
        start = time.perf_counter()
        invite(redis, 1, f"{prefix}-{i}")
        yield ballots.get(timeout=30) - start
        time.sleep(0.003)


def scrape(port, path, done, times):
    while path and not done.is_set():
        times.append(fetch(port, path)[1])


def milliseconds(times, share):
    return f"{1000 * sorted(times)[int(share * len(times))]:.2f}" if times else "-"


def measure(redis, port):
    results = {path: ([], []) for path in (None, "/metrics", "/api/status")}
    for round_number in range(ROUNDS):
        for index, (path, (votes, scrapes)) in enumerate(results.items()):
            done = threading.Event()
            scraper = threading.Thread(target=scrape, args=(port, path, done, scrapes), daemon=True)
            scraper.start()
            votes += time_votes(redis, f"task-{round_number}-{index}")
            done.set()
            scraper.join()
    print("| Scraping | Vote, median ms | Vote, 99% ms | Scrape, median ms |\n|---|--:|--:|--:|")
    for path, (votes, scrapes) in results.items():
        print(f"| {path or 'Nothing'} | {milliseconds(votes, 0.5)} | {milliseconds(votes, 0.99)} "
              f"| {milliseconds(scrapes, 0.5)} |")


def main(binary="build/caucus", agents="10000"):
    http.server.ThreadingHTTPServer.request_queue_size = 1024
    service = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service)
    threading.Thread(target=service.serve_forever, daemon=True).start()
    redis_port, status_port = free_port(), free_port()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "agent.lua").write_text('function choose() return "a" end')
        (folder / "fleet.lua").write_text(
            f'local all = {{}} for i = 1, {agents} do '
            'all[i] = { id = "agent-" .. i, script = "agent.lua" } end return all')
        for command in (
            f"redis-server --bind 127.0.0.1 --port {redis_port} --loglevel warning".split(),
            [os.path.abspath(binary), *f"--fleet fleet.lua --threads 1 --state-dir state "
             f"--log-level error --status {status_port} --redis-url redis://127.0.0.1:{redis_port} "
             f"--voting-url http://127.0.0.1:{service.server_port}".split()],
        ):
            process = subprocess.Popen(command, cwd=folder, env={"PATH": os.environ["PATH"]},
                                       stdout=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
        wait_until_ready(status_port)
        redis = stack.enter_context(socket.create_connection(("127.0.0.1", redis_port)))
        redis.sendall(b"CLIENT REPLY OFF\r\n")
        redis.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for agent in range(1, int(agents) + 1):
            invite(redis, agent, "crowd")
        for _ in range(int(agents)):
            ballots.get(timeout=60)
        measure(redis, status_port)


if __name__ == "__main__":
    main(*sys.argv[1:])
