// An independent agent on the services API, which echoes each prompt. It checks envelopes and
// signatures as the protocol asks, so the benchmark uses it too. Before the echo come HOLD
// seconds and WORDS chunks.
import { createHash, createPublicKey, verify } from "node:crypto";
import { connect, headers } from "nats";

const ACK = '{"type":"status","data":"ack"}';
const TRACE_ID = /^[0-9a-f]{32}$/;

const hold = Number(process.env.HOLD ?? 0) * 1000;
const words = Number(process.env.WORDS ?? 0);
const nats = await connect({ servers: process.env.NATS_URL });
const service = await nats.services.add({
  name: "agents",
  version: "1.0.0",
  description: "Echoes",
  queue: "agents",
  metadata: { agent: "echo", owner: "local", protocol_version: "0.3" },
});

// Node's own Ed25519 is many times faster than that of nkeys.js.
function publicKey(nkey) {
  let bits = 0n;
  for (const digit of nkey) bits = bits << 5n | BigInt("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".indexOf(digit));
  const x = Buffer.from(bits.toString(16).slice(2, 66), "hex").toString("base64url");
  return createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
}

const keys = new Map();
const nonces = new Set();

function isGenuine(message) {
  const { account, user, sub, ts, nonce, sig } = JSON.parse(message.headers.get("Agent-Sender"));
  const digest = createHash("sha256").update(message.data).digest("hex");
  const signed = ["AGENT-SENDER-V1", account, user, sub, ts, nonce, digest, ""].join("\n");
  if (!keys.has(user)) keys.set(user, publicKey(user));
  return sub === message.subject && Math.abs(Date.parse(ts) - Date.now()) <= 30000 &&
    !nonces.has(user + nonce) &&
    verify(null, Buffer.from(signed), keys.get(user), Buffer.from(sig, "base64url")) &&
    nonces.add(user + nonce);
}

function refuse(message, code, reason) {
  const error = headers();
  error.set("Nats-Service-Error-Code", String(code));
  error.set("Nats-Service-Error", reason);
  message.respond(undefined, { headers: error });
}

async function answer(message) {
  const text = message.string();
  const { prompt, attachments, thread_id, root_id } =
    text.trimStart().startsWith("{") ? JSON.parse(text) : { prompt: text };
  if (attachments?.length) return refuse(message, 400, "no attachments");
  if (typeof prompt !== "string" || !prompt) return refuse(message, 400, "no prompt");
  if (message.headers?.has("Agent-Sender") && !isGenuine(message)) {
    return refuse(message, 401, "sender rejected");
  }
  if ((thread_id || root_id) && !(TRACE_ID.test(thread_id) && TRACE_ID.test(root_id))) {
    return refuse(message, 400, "bad trace ids");
  }
  message.respond(ACK);
  const keepAlive = setInterval(() => message.respond(ACK), 30000);
  if (hold) await new Promise((wake) => setTimeout(wake, hold));
  const send = (data) => message.respond(JSON.stringify({ type: "response", data }));
  for (let word = 0; word < words; word++) send("word ");
  send(`echo: ${prompt}`);
  clearInterval(keepAlive);
}

service.addEndpoint("prompt", {
  subject: "agents.prompt.echo.local.main",
  metadata: { max_payload: "1MB", attachments_ok: "false" },
  handler: (_, message) => {
    answer(message).catch(() => refuse(message, 400, "malformed")).then(() => message.respond());
  },
});
await nats.flush();
console.error("taking prompts");
