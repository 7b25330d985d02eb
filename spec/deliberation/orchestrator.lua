-- The orchestrator's side of a real nats-server with JetStream: its stream, and its messages.
local support = require "spec.support"
local json = support.json

local Orchestrator = {}
Orchestrator.__index = Orchestrator

local orchestrator = {}

-- An AgentContext with the fields that quorum-rs requires. With `ids`, it has those candidates.
function orchestrator.context(fields, ids)
  local candidates = json.array()
  for i, id in ipairs(ids or {}) do
    candidates[i] = { id = id, proposal = { thought_process = "", content = "Plan " .. id } }
  end
  return support.merge({
    task_description = "Make it faster.", round_number = 1, total_rounds = 3,
    phase = ids and "Evaluating" or "Proposing", candidates = candidates,
    competitor_summaries = json.array(), previous_critiques = json.array(),
    previous_own_proposal = json.null, scratchpad = json.null,
  }, fields)
end

-- Subscribes afresh, as is needed after a restart of the server.
function Orchestrator:listen()
  self.replies = self.nats:subscribe "_INBOX.spec"
  for _, subject in ipairs { "*.*.result.>", "*.agent.heartbeat.*", "*.jobs.ack.>" } do
    self.nats:subscribe(subject, function(message) table.insert(self.heard, message) end)
  end
end

function Orchestrator:request(subject, body)
  local before = #self.replies
  self.nats:publish(subject, body or "", { reply = "_INBOX.spec" })
  local reply = support.eventually(function() return self.replies[before + 1] end, subject)
  return json.decode(reply.data)
end

function Orchestrator:api(subject, body)
  local reply = self:request("$JS.API." .. subject, body)
  assert(not reply.error, reply.error and reply.error.description)
  return reply
end

function Orchestrator:create_stream(name, prefix, api)
  self:api("STREAM.CREATE." .. (name or "sphera_jobs"), {
    name = name or "sphera_jobs",
    subjects = { (api or "sphera") .. ".jobs.manifest.>", (prefix or "nsed") .. ".*.task.>" },
  })
end

-- A consumer that exists keeps its settings, so the specs need not wait 30 s for a redelivery.
function Orchestrator:create_consumer(ack_wait)
  self:api("CONSUMER.DURABLE.CREATE.sphera_jobs.agent_lua-a", {
    stream_name = "sphera_jobs",
    config = {
      durable_name = "agent_lua-a", filter_subject = "nsed.*.task.lua-a.*",
      ack_policy = "explicit", ack_wait = math.floor(ack_wait * 1e9),
    },
  })
end

function Orchestrator:consumer(name)
  return self:api("CONSUMER.INFO.sphera_jobs." .. (name or "agent_lua-a"))
end

-- Returns the consumer's state once nothing is left to deliver or acknowledge.
function Orchestrator:wait_until_settled(name)
  return support.eventually(function()
    local state = self:consumer(name)
    return state.num_pending == 0 and state.num_ack_pending == 0 and state or support.pause(0.01)
  end, "every message to be acknowledged")
end

-- Returns once the stream has the task.
function Orchestrator:assign(job, action, context)
  local subject = ("nsed.%s.task.lua-a.%s"):format(job, action)
  assert(self:request(subject, context or orchestrator.context()).seq)
end

-- The data of what was heard on `subject`, so far.
function Orchestrator:all(subject)
  local found = {}
  for _, message in ipairs(self.heard) do
    if message.channel == subject then table.insert(found, message.data) end
  end
  return found
end

-- The first message on `subject`, or the one of that number: as JSON, and as text.
function Orchestrator:wait_for(subject, number)
  local text = support.eventually(function() return self:all(subject)[number or 1] end, subject)
  return text ~= "" and json.decode(text) or nil, text
end

-- Options as for support.start_agent; with ready = false it does not wait for the agent.
function Orchestrator:start_agent(source, options)
  return support.start_agent(source, support.merge({
    id = "lua-a",
    env = self.nats:environment(),
    ready = function(agent) agent:wait_for_log "taking deliberation tasks" end,
  }, options))
end

-- Options: those of support.nats, and stream = false for a server that lacks the stream as yet.
function orchestrator.start(options)
  options = support.merge({ jetstream = true }, options)
  local self = setmetatable({ nats = support.nats(options), heard = {} }, Orchestrator)
  self:listen()
  if options.stream ~= false then self:create_stream() end
  return self
end

return orchestrator
