// A quorum-rs worker's side of the MCP protocol, on the official SDK: it starts the child, sends the
// envelope and serves the closing tools. It prints what happened, as JSON, when the child ends.
//
// Usage: node worker.mjs PLAN COMMAND...
// PLAN is JSON: envelope; refusals, how many calls get isError; hangUp, to accept with no reply.
import { spawn } from "node:child_process";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const [text, command, ...args] = process.argv.slice(2);
const plan = JSON.parse(text);
const seen = { calls: [], errors: [] };

const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
child.stdin.write(`${JSON.stringify(plan.envelope)}\n`);
child.on("close", (status) => {
  console.log(JSON.stringify({ ...seen, status }));
  process.exit(0);
});

const mcp = new McpServer({ name: "worker", version: "1" });
mcp.server.onerror = (error) => seen.errors.push(error.message);
mcp.server.oninitialized = () => (seen.client = mcp.server.getClientVersion().name);

function closingTool(name, inputSchema) {
  mcp.registerTool(name, { inputSchema }, async (input) => {
    seen.calls.push({ name, input });
    await mcp.server.ping();
    const isError = seen.calls.length <= (plan.refusals ?? 0);
    if (plan.hangUp && !isError) {
      child.stdin.end();
      await new Promise(() => {});
    }
    return { content: [{ type: "text", text: isError ? "Not like that." : "Accepted." }], isError };
  });
}

closingTool("nsed_propose", { thought_process: z.string(), content: z.string().min(1) });
closingTool("nsed_evaluate", {
  evaluations: z.array(
    z.object({ target_id: z.string(), score: z.number(), justification: z.string() }).passthrough()),
});
await mcp.connect(new StdioServerTransport(child.stdout, child.stdin));
