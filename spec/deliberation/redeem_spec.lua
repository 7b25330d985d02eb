local orchestrator = require "spec.deliberation.orchestrator"
local support = require "spec.support"
local uv = require "luv"
local json = support.json

-- The middles are {"aud":"nsed-agent-redeem"}, {} and {"aud":"x"}.
local AGENT_CODE = "eyJhbGciOiJIUzI1NiJ9.eyJhdWQiOiJuc2VkLWFnZW50LXJlZGVlbSJ9.c2lnbmVk"
local OPERATOR_CODE = "eyJhbGciOiJIUzI1NiJ9.e30.c2lnbmVk"
local FOREIGN_CODE = "eyJhbGciOiJIUzI1NiJ9.eyJhdWQiOiJ4In0.c2lnbmVk"

local ISSUED =
  { json = { user_jwt = "eyJ0.e30.c2ln", nats_url = "nats://127.0.0.1:1", agent_id = "lua-a" } }

-- A server that gives these replies in turn, and the last from then on.
local function serve(...)
  local replies = { ... }
  return support.http.serve(function()
    return #replies > 1 and table.remove(replies, 1) or replies[1]
  end)
end

local function redeem(server, arguments, options)
  return support.run({ "redeem", "--url", server.url, table.unpack(arguments) }, options)
end

local function mode_of(path)
  return ("%o"):format(uv.fs_stat(path).mode & 511)
end

describe("caucus redeem", function()
  it("gets credentials that a real server accepts, and sends no seed", function()
    local hub = orchestrator.start { creds = true }
    local server = support.http.serve(function() end)
    local run = support.spawn({ "redeem", "-" },
      { env = { ORCH_URL = server.url .. "/" }, stdin = "\u{FEFF}" .. AGENT_CODE .. "\r\n" })
    local request = run:wait_until(function() return server.requests[1] end, "the request")
    local key = json.decode(request.body).user_pub_key
    assert.are.same({ "POST", "/redeem-agent" }, { request.method, request.path })
    assert.are.same({ code = AGENT_CODE, user_pub_key = key }, json.decode(request.body))
    request.respond { json = {
      user_jwt = hub.nats.operator.jwt_for(key), nats_url = hub.nats.url, agent_id = "lua-a",
    } }
    assert.are.equal(0, run:wait())

    assert.are.equal(2, #run.folder:list ".nsed")
    assert.are.same({ "700", "600", "600" }, { mode_of(run.folder:path ".nsed"),
      mode_of(run.folder:path ".nsed/agent.creds"), mode_of(run.folder:path ".nsed/agent.seed") })
    assert.does_not_match(run.folder:read(".nsed/agent.seed"):match "^SU%w+",
      run.stdout .. run.stderr)
    local env = {}
    for name, value in run.stdout:gmatch "([%u_]+)='(.-)'\n" do
      env[name] = value
    end
    hub:start_agent([[function propose() return "Hello." end]], { env = env })
    hub:assign("j1", "propose")
    hub:wait_for "nsed.j1.result.1.lua-a.propose"
  end)

  it("saves an operator's token, and quotes what the server names", function()
    local server = serve { json = { token = "op-token", name = "me", agent_id = "a'; id\n" } }
    local run = redeem(server, { OPERATOR_CODE })
    assert.are.same({ 0, "/redeem" }, { run.status, server.requests[1].path })
    assert.are.same({ "operator.token" }, run.folder:list ".nsed")
    assert.are.equal("op-token\n", run.folder:read ".nsed/operator.token")
    assert.are.equal("a'; id\\n",
      support.output_of { "sh", "-c", run.stdout .. 'printf %s "$SUBJECT_ID"' })
  end)

  it("replaces a file only with --force, as 0600, and can reuse a key", function()
    local server = serve(ISSUED)
    local folder = redeem(server, { AGENT_CODE }).folder
    local refused = redeem(server, { AGENT_CODE }, { folder = folder })
    assert.are.same({ 2, 1, 1 }, { refused.status, #refused:log "pass --force", #server.requests })

    uv.fs_chmod(folder:path ".nsed/agent.creds", tonumber("644", 8))
    local forced = redeem(server, { AGENT_CODE, "--force", "--seed-in", ".nsed/agent.seed" },
      { folder = folder })
    assert.are.same({ 0, "600" }, { forced.status, mode_of(folder:path ".nsed/agent.creds") })
    assert.are.equal(server.requests[1].body, server.requests[2].body)
  end)

  it("does not lose the server's URL if stdout cannot take it", function()
    local run = redeem(serve(ISSUED), { AGENT_CODE }, { wrapper = support.FULL_STDOUT })
    assert.are.same({ 1, 1 }, { run.status, #run:log "NATS_URL='nats://127.0.0.1:1'" })
  end)

  it("does not spend the code on a mistake", function()
    local server = serve(ISSUED)
    for message, arguments in pairs {
      ["not a JWT"] = { AGENT_CODE:sub(1, 30) },
      ["no invite for an agent or operator"] = { FOREIGN_CODE },
      ["would both be"] = { AGENT_CODE, "--creds-out", "x", "--seed-out", "sub/../x" },
      ["both a file and the folder"] = { AGENT_CODE, "--creds-out", "a", "--seed-out", "a/b" },
      ["cannot write file/x"] = { AGENT_CODE, "--creds-out", "file/x" },
      ["sub is not a regular file"] = { AGENT_CODE, "--force", "--seed-out", "sub" },
      ["file exists"] = { OPERATOR_CODE, "--token-out", "file" },
      ["cannot read absent"] = { AGENT_CODE, "--seed-in", "absent" },
      ["the seed is not"] = { AGENT_CODE, "--seed-in", "file" },
    } do
      local run = redeem(server, arguments, { files = { file = "text", ["sub/file"] = "" } })
      assert.are.same({ 2, 1 }, { run.status, #run:log(message) }, message)
    end
    assert.are.same({}, server.requests)
  end)

  it("asks for a URL rather than pick one", function()
    local run =
      support.run({ "redeem", "no-code" }, { env = { ORCH_URL = " ", NSED_ENV = "production" } })
    assert.are.same({ 2, 1 }, { run.status, #run:log "pass --url" })
  end)

  for message, reply in pairs {
    ["has expired"] = { status = 401, json = { error = "expired" } },
    ["does not know this invite"] = { status = 401, json = { error = "invalid_code" } },
    ["was revoked"] = { status = 403 },
    ["used already"] = { status = 409, json = { error = "replayed" } },
    ["not set up"] = { status = 503, body = "<html>" },
    ["HTTP 422: bad [the code]"] = { status = 422, body = "bad " .. AGENT_CODE },
    ["probably spent"] = { json = { user_jwt = "two\nlines" } },
  } do
    it(("says '%s' at once, and writes nothing"):format(message), function()
      local server = serve(reply)
      local run = redeem(server, { AGENT_CODE })
      assert.are.same({ 1, 1, 1 }, { run.status, #run:log(message), #server.requests })
      assert.are.same({}, run.folder:list ".nsed")
    end)
  end

  it("tries again after a fault that may pass, with the same key, and only so often", function()
    local away = { status = 503, json = { error = "kv_unavailable" } }
    local cases = {
      { serve(away, ISSUED), 0, "Wrote" },
      { serve({ status = 502 }, ISSUED), 0, "Wrote" },
      { serve({ cut = "all" }, { status = 409 }), 1, "whose reply was lost" },
      { serve(away), 1, "try again later" },
    }
    for _, case in ipairs(cases) do
      case.run = support.spawn { "redeem", AGENT_CODE, "--url", case[1].url, "--retries", "1" }
    end
    for _, case in ipairs(cases) do
      local requests = case[1].requests
      assert.are.same({ case[2], 2 }, { case.run:wait(), #requests })
      assert.matches(case[3], case.run.stderr)
      assert.are.equal(requests[1].body, requests[2].body)
    end
  end)

  it("tries again while nothing listens", function()
    local nobody = { url = "http://127.0.0.1:" .. support.free_port() }
    assert.matches("connection refused, after 2 attempts",
      redeem(nobody, { AGENT_CODE, "--retries", "1" }).stderr)
  end)
end)
