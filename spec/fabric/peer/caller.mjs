// An independent caller: finds the one agent through the services API, and prompts it.
// Usage: node caller.mjs PROMPT ANSWER. Prints what it saw, as JSON.
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { connect, createInbox, credsAuthenticator, headers, nkeys } from "nats";

const [prompt, answer] = process.argv.slice(2);
const creds = readFileSync(process.env.NATS_CREDS);
const nats = await connect({
  servers: process.env.NATS_URL,
  authenticator: credsAuthenticator(creds),
  inboxPrefix: "_INBOX.agents",
});

const lines = (...all) => Buffer.from(all.map((line) => `${line}\n`).join(""));
const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const verifies = (user, signed, signature) =>
  nkeys.fromPublic(user).verify(signed, Buffer.from(signature, "base64url"));

async function first(replies) {
  for await (const reply of await replies) return reply;
}

function signed(subject, payload) {
  const key = nkeys.fromSeed(Buffer.from(creds.toString().match(/^SU\w+/m)[0]));
  const sender = {
    v: 1, account: "HARBOR", user: key.getPublicKey(), sub: subject,
    ts: new Date().toISOString(), nonce: randomUUID(),
  };
  const text = lines("AGENT-SENDER-V1", ...Object.values(sender).slice(1), sha256(payload));
  sender.sig = Buffer.from(key.sign(text)).toString("base64url");
  const all = headers();
  all.set("Agent-Sender", JSON.stringify(sender));
  return all;
}

const beats = nats.subscribe("agents.hb.>", { max: 1 });
const client = nats.services.client({ strategy: "count", maxMessages: 1, maxWait: 20000 });
const info = await first(client.info("agents"));
const ping = await first(client.ping("agents", info.id));
const { subject } = info.endpoints.find((endpoint) => endpoint.name === "prompt");

const inbox = createInbox("_INBOX.agents");
const stream = nats.subscribe(inbox);
const payload = JSON.stringify({ prompt });
nats.publish(subject, payload, { reply: inbox, headers: signed(subject, payload) });
let text = "";
for await (const message of stream) {
  if (message.headers) throw new Error(message.headers.get("Nats-Service-Error"));
  if (message.data.length === 0) break;
  const { type, data } = message.json();
  if (type === "response") text += data;
  if (type === "query") nats.publish(data.reply_subject, answer);
}

const { user_nkey, account, agent, owner, id_sig } = info.metadata;
const beat = await first(beats);
const sender = JSON.parse(beat.headers.get("Agent-Sender"));
console.log(JSON.stringify({
  info, ping, text,
  stats: await first(client.stats("agents")),
  registered: verifies(user_nkey, lines("AGENT-ID-V1", user_nkey, account, agent, owner, subject), id_sig),
  heartbeat: sender.ts === beat.json().ts && verifies(user_nkey, lines("AGENT-SENDER-V1", account,
    user_nkey, beat.subject, sender.ts, sender.nonce, sha256(beat.data)), sender.sig),
}));
await nats.close();
