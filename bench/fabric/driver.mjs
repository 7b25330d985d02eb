// Drives each agent through a private nats-server, checks every reply, and reads the agent's CPU
// time, over all its threads, from outside. Prints one JSON line for each workload. See ./run.
import { spawn } from "node:child_process";
import { createHash, createPrivateKey, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { connect } from "node:net";

const { nkeys } = createRequire(`${process.cwd()}/spec/fabric/peer/`)("nats");

const ADDRESS = "agents.prompt.echo.local.main";
const TEXT = "Which of agent-a, agent-b and agent-c should coordinate the next task, and why?";
const ROUNDS = 3;

// `open` prompts are under way at once. The agent holds each for `hold` seconds, and sends `words`
// chunks before its echo.
const WORKLOADS = {
  plain: { count: 50000, open: 100 },
  serial: { count: 10000, open: 1 },
  open: { count: 10000, open: 1000, hold: 0.05 },
  signed: { count: 5000, open: 100, signed: true },
  streamed: { count: 5000, open: 100, words: 50 },
  large: { count: 3000, open: 100, text: TEXT.repeat(256) },
};

const AGENTS = {
  caucus: (hold, words) => [process.env.CAUCUS ?? "build/caucus", "bench/fabric/agent.lua", "--id=main",
    "--throwaway-state", "--set=fabric_kind=echo", `--set=hold=${hold}`, `--set=words=${words}`],
  node: () => [process.execPath, "spec/fabric/peer/agent.mjs"],
};

const children = new Set();
process.on("exit", () => children.forEach((child) => child.kill()));

// Resolves once the program's log matches `ready`.
function start([program, ...words], env, ready) {
  const child = spawn(program, words, {
    env: { PATH: `${process.env.PATH}:/usr/sbin`, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  children.add(child);
  let log = "";
  return new Promise((resolve, reject) => {
    child.on("exit", () => reject(new Error(`${program} ended: ${log}`)));
    child.stderr.on("data", (data) => {
      const match = (log += data).match(ready);
      if (match) resolve({ child, match });
    });
  });
}

async function stop(child) {
  child.kill();
  await once(child, "exit");
  children.delete(child);
}

function cpuSeconds(pid) {
  const onCpu = (task) => parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8"));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + onCpu(task), 0) / 1e9;
}

const pair = nkeys.createUser();
const key = createPrivateKey({
  format: "der",
  type: "pkcs8",
  key: Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), pair.getRawSeed()]),
});
const user = pair.getPublicKey();

function signedHeaders(payload) {
  const sender = { account: "BENCH", user, sub: ADDRESS, ts: new Date().toISOString(), nonce: randomUUID() };
  const digest = createHash("sha256").update(payload).digest("hex");
  const lines = ["AGENT-SENDER-V1", ...Object.values(sender), digest, ""].join("\n");
  const sig = sign(null, Buffer.from(lines), key).toString("base64url");
  return `NATS/1.0\r\nAgent-Sender: ${JSON.stringify({ v: 1, ...sender, sig })}\r\n\r\n`;
}

function command(number, payload, signed) {
  const route = `${ADDRESS} _INBOX.agents.${number}`;
  if (!signed) return `PUB ${route} ${payload.length}\r\n${payload}\r\n`;
  const head = signedHeaders(payload);
  return `HPUB ${route} ${head.length} ${head.length + payload.length}\r\n${head}${payload}\r\n`;
}

// Speaks NATS by hand, so that the driver is not what limits the rate. No reply holds a line break.
function drive(port, { count, open, signed, words = 0, text = TEXT }) {
  const payload = JSON.stringify({ prompt: text, thread_id: "a".repeat(32), root_id: "b".repeat(32) });
  const chunks = [...Array(words).fill("word "), `echo: ${text}`];
  const expected = ['{"type":"status","data":"ack"}',
    ...chunks.map((data) => JSON.stringify({ type: "response", data })), ""];
  const commands = Array.from({ length: count }, (_, number) => command(number, payload, signed));
  const steps = new Uint8Array(count);
  const socket = connect(port, "127.0.0.1").setNoDelay().setEncoding("latin1").setTimeout(20000);
  socket.write('CONNECT {"verbose":false,"headers":true}\r\nSUB _INBOX.agents.* 1\r\n');
  let sent = 0, ended = 0, rest = "", stream = null;
  const refill = () => {
    const upTo = Math.min(count, ended + open);
    if (upTo > sent) socket.write(commands.slice(sent, (sent = upTo)).join(""));
  };
  const began = performance.now();
  refill();
  return new Promise((resolve, reject) => {
    socket.on("timeout", () => reject(new Error("the agent fell silent")));
    socket.on("data", (data) => {
      const lines = (rest + data).split("\r\n");
      rest = lines.pop();
      for (const line of lines) {
        if (stream !== null) {
          if (line !== expected[steps[stream]++]) reject(new Error(`unexpected reply: ${line}`));
          if (line === "") ended++;
          stream = null;
        } else if (/^H?MSG /.test(line)) {
          stream = parseInt(line.slice(line.indexOf("agents.") + "agents.".length));
        } else if (line === "PING") {
          socket.write("PONG\r\n");
        }
      }
      if (ended < count) return refill();
      socket.destroy();
      resolve((performance.now() - began) / 1000);
    });
  });
}

const median = (numbers) => Math.round(numbers.sort((a, b) => a - b)[numbers.length >> 1]);

// The first round is not measured, so that a JIT has settled.
async function measure(port, name, workload) {
  const { hold = 0, words = 0 } = workload;
  const env = { NATS_URL: `nats://127.0.0.1:${port}`, HOLD: hold, WORDS: words };
  const { child } = await start(AGENTS[name](hold, words), env, /taking prompts/);
  await drive(port, workload);
  const perCpu = [], perSecond = [];
  for (let round = 0; round < ROUNDS; round++) {
    const before = cpuSeconds(child.pid);
    perSecond.push(workload.count / await drive(port, workload));
    perCpu.push(workload.count / (cpuSeconds(child.pid) - before));
  }
  const peak = readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1];
  await stop(child);
  return { per_cpu_second: median(perCpu), per_second: median(perSecond), peak_mib: Math.round(peak / 1024) };
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WORKLOADS);
const unknown = names.find((name) => !WORKLOADS[name]);
if (unknown) throw new Error(`there is no workload called ${unknown}`);
const server = await start(["nats-server", "--addr=127.0.0.1", "--port=-1"], {},
  /client connections on 127\.0\.0\.1:(\d+)[^]*Server is ready/);
for (const workload of names) {
  const caucus = await measure(server.match[1], "caucus", WORKLOADS[workload]);
  const node = await measure(server.match[1], "node", WORKLOADS[workload]);
  const ratio = Number((caucus.per_cpu_second / node.per_cpu_second).toFixed(2));
  console.log(JSON.stringify({ workload, caucus, node, ratio }));
}
await stop(server.child);
