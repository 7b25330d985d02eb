-- The protocol as the specs speak it, and their way to start either role.
local support = require "spec.support"
local json = support.json

local wire = { ADDRESS = "agents.prompt.caucus.local.agent-a" }

-- Options: those of start_agent, and settings.
function wire.start_agent(nats, source, options)
  options = support.merge({ env = nats:environment(), args = {} }, options)
  for key, value in pairs(options.settings or {}) do
    table.insert(options.args, ("--set=%s=%s"):format(key, value))
  end
  options.ready = function(agent) agent:wait_for_log "taking prompts" end
  return support.start_agent(source, options)
end

-- Runs `body` in on_start. Returns the process, whose `results` waits for what `body` returns.
function wire.start_caller(nats, body, env)
  local caller = support.start_agent(([[
    local caucus, fabric, json = require "caucus", require "caucus.fabric", require "caucus.json"
    local function body() %s end
    function on_start()
      local results = table.pack(select(2, pcall(body)))
      for i = 1, results.n do results[i] = results[i] or false end
      results.n = nil
      print(json.encode(json.array(results)))
    end
  ]]):format(body), { id = "caller", env = support.merge(nats and nats:environment(), env) })
  function caller.results()
    return table.unpack(json.decode(caller:wait_for_lines(1)[1]))
  end
  return caller
end

-- The same, to the end. A nil comes back as false, and an error as its message.
function wire.call(nats, body, env)
  return wire.start_caller(nats, body, env).results()
end

function wire.header(message, name)
  return (message.headers or ""):match("\n" .. name:gsub("%p", "%%%0") .. ": ([^\r]*)")
end

local inboxes = 0

-- Sends a request. Returns the list that its replies arrive in.
function wire.send(nats, payload, headers, subject)
  inboxes = inboxes + 1
  local inbox = "_INBOX.agents.spec." .. inboxes
  local messages = nats:subscribe(inbox)
  nats:publish(subject or wire.ADDRESS, payload, { reply = inbox, headers = headers })
  return messages
end

function wire.request(nats, subject)
  local messages = wire.send(nats, "", nil, subject)
  return json.decode(support.eventually(function() return messages[1] end, "a reply").data)
end

local function word_for(message)
  if message.headers then
    return ("%s %s"):format(
      wire.header(message, "Nats-Service-Error-Code"), wire.header(message, "Nats-Service-Error"))
  end
  if message.data == "" then return "end" end
  local chunk = json.decode(message.data)
  return chunk.type == "query" and "? " .. chunk.data.prompt or chunk.data
end

-- Waits for the terminator. Returns the stream in brief, as in { "ack", "500 why", "end" }.
function wire.finish(messages)
  support.eventually(function()
    local last = messages[#messages]
    return last and last.data == "" and not last.headers
  end, "the end of the stream")
  local words = {}
  for i, message in ipairs(messages) do
    words[i] = word_for(message)
  end
  return words
end

function wire.prompt(...)
  return wire.finish(wire.send(...))
end

-- An Agent-Sender header from `user` (see nats_operator.lua), with any `changes` signed too.
function wire.sign(user, payload, changes)
  inboxes = inboxes + 1
  local sender = support.merge({
    v = 1, account = user.account, user = user.user, sub = wire.ADDRESS,
    ts = os.date "!%Y-%m-%dT%H:%M:%SZ", nonce = "n" .. inboxes,
  }, changes)
  local digest = support.output_of({ "sha256sum" }, { stdin = payload }):match "%x+"
  sender.sig = user.sign(table.concat({
    "AGENT-SENDER-V1", sender.account, sender.user, sender.sub, sender.ts, sender.nonce, digest, "",
  }, "\n"))
  return { ["Agent-Sender"] = json.encode(sender) }
end

-- A stand-in agent. `respond` gets a function that sends to the caller, and the request.
-- Options: address, kind, description, and limits, the prompt endpoint's metadata.
function wire.fake_agent(nats, respond, options)
  options = support.merge({ address = "agents.prompt.fake.local.main", kind = "fake" }, options)
  nats:subscribe("$SRV.INFO.agents", function(request)
    nats:publish(request.reply, {
      name = "agents", description = options.description,
      metadata = { agent = options.kind, owner = "local", protocol_version = "0.3" },
      endpoints = { { name = "prompt", subject = options.address, metadata = options.limits } },
    })
  end)
  return nats:subscribe(options.address, function(request)
    respond(function(data, headers)
      nats:publish(request.reply, data, { headers = headers })
    end, request)
  end)
end

-- One of Synadia's files, which are not ours to ship. Nil if it is not beside the project.
function wire.fixture(name)
  local file <close> = io.open("../shared/fixtures/fabric/" .. name)
  return file and json.decode(file:read "a")
end

return wire
