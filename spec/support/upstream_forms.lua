-- What upstream accepts on the wire, and how it stores it. Anything malformed raises.
local uv = require "luv"
local json = require "spec.support.json"

local forms = {}

local TIME = "^%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%d%.?%d*$"
local UUID4 = "^" .. ("xxxxxxxx-xxxx-4xxx-[89ab]xxx-xxxxxxxxxxxx"):gsub("[x-]", "%%%0") .. "$"

local function is_kind(value, kind)
  if kind == "time" then return type(value) == "string" and value:find(TIME) end
  if kind == "uuid" then return type(value) == "string" and value:find(UUID4) end
  if kind ~= "hook" then return json.type(value) == kind end
  return json.type(value) == "object" and (next(value) == nil
    or value.mode == "dsl" and type(value.workflow_id) == "string"
    or value.mode == "function" and type(value.function_id) == "string")
end

-- `fields` maps each key to its kind, with "?" if optional, and then its stored name if different.
local function stored(name, value, fields)
  assert(json.type(value) == "object", name .. " is not an object")
  for key in pairs(value) do
    assert(fields[key], ("%s has the unknown key %s"):format(name, key))
  end
  local document = {}
  for key, field in pairs(fields) do
    local kind, optional, stored_name = field:match "^(%a+)(%??) ?(.*)$"
    if not (value[key] == nil and optional == "?" or is_kind(value[key], kind)) then
      error(("%s.%s must be of kind %s, not %s"):format(name, key, kind, json.encode(value[key])))
    end
    document[stored_name ~= "" and stored_name or key] = value[key]
  end
  return document
end

local TASK = {
  social_task = {
    created_by_subject_id = "string", created_by_subject_data = "object", org_ids = "array",
    access_type = "string social_task_access_type", goal = "object goal_data",
    topics = "array social_tasks_topics", properties = "object social_task_properties",
    creation_time = "time", scheduled_time = "time?", duration = "number?", status = "string?",
    report = "object? report_json", enable_live_streaming = "boolean?",
  },
  subject_spec = {
    title = "string topic_title", description = "string topic_description",
    voting_options = "object voting_options_map",
    voting_metadata = "object voting_option_metadata_map", supported_protocols = "array",
    voting_request = "hook voting_message_request_creator",
  },
  evaluation_spec = {
    constraints_primary = "string constraints_entry_id",
    constraints_secondary = "string constraints_entry_id_1", voting_pqt = "hook",
    evaluation = "hook choice_evaluation", tie_breaker = "hook", post_award = "hook post_awarding",
  },
}

-- The three stored documents, under the names of the request's three objects.
function forms.task(payload, id)
  stored("the task", payload,
    { social_task = "object", subject_spec = "object", evaluation_spec = "object" })
  local documents = {}
  for name, fields in pairs(TASK) do
    documents[name] = stored(name, payload[name], fields)
    documents[name].social_task_id = id
  end
  return documents
end

function forms.vote(body)
  return stored("the vote", body, {
    vote_id = "uuid", social_task_id = "string", submitter_subject_id = "string",
    vote_data = "object", submission_time = "time", qualified = "boolean",
  })
end

-- `offset` seconds from now, as upstream writes a time.
function forms.time(offset)
  local seconds, microseconds = uv.gettimeofday()
  return os.date("!%Y-%m-%dT%H:%M:%S", seconds + (offset or 0)) .. (".%06d"):format(microseconds)
end

-- The request that creates a private election. `peers` both vote and stand, unless `voters` or
-- `options` say otherwise. Also: metadata; age, in seconds.
function forms.election_payload(election)
  local options = {}
  for _, id in ipairs(election.options or election.peers) do
    options[id] = id
  end
  local function hook(name) return { mode = "dsl", workflow_id = name .. ":1.0" } end
  local time = forms.time(-(election.age or 0))
  return {
    social_task = {
      created_by_subject_id = "creator", created_by_subject_data = {}, access_type = "private",
      org_ids = json.array { table.unpack(election.voters or election.peers) }, goal = {},
      topics = json.array(), properties = {}, creation_time = time, scheduled_time = time,
      status = "scheduled",
    },
    subject_spec = {
      title = "Coordinator", description = "", voting_options = options, voting_request = {},
      voting_metadata = election.metadata or {}, supported_protocols = json.array { "http" },
    },
    evaluation_spec = {
      constraints_primary = "", constraints_secondary = "",
      voting_pqt = hook "vote-option-is-valid", evaluation = hook "plurality-count",
      tie_breaker = hook "earliest-vote-wins", post_award = hook "announce-coordinator",
    },
  }
end

local function equals(value, wanted)
  if json.type(value) ~= "array" then return value == wanted end
  for _, item in ipairs(value) do
    if item == wanted then return true end
  end
  return false
end

local function any(list, test)
  assert(json.type(list) == "array", "a query operator wants an array")
  for _, item in ipairs(list) do
    if test(item) then return true end
  end
  return false
end

local OPERATORS = {
  ["$eq"] = equals,
  ["$ne"] = function(value, operand) return not equals(value, operand) end,
  ["$in"] = function(value, list) return any(list, function(x) return equals(value, x) end) end,
  ["$exists"] = function(value, operand) return (value ~= nil) == operand end,
  ["$gt"] = function(value, operand) return type(value) == type(operand) and value > operand end,
  ["$gte"] = function(value, operand) return type(value) == type(operand) and value >= operand end,
  ["$lt"] = function(value, operand) return type(value) == type(operand) and value < operand end,
  ["$lte"] = function(value, operand) return type(value) == type(operand) and value <= operand end,
}

local function satisfies(document, key, condition)
  local function holds(filter) return forms.matches(document, filter) end
  if key == "$or" then return any(condition, holds) end
  if key == "$and" then return not any(condition, function(filter) return not holds(filter) end) end
  assert(not key:find "^%$", "unknown query operator " .. key)
  local value = document
  for step in key:gmatch "[^.]+" do
    if type(value) == "table" then value = value[step] else value = nil end
  end
  if json.type(condition) ~= "object" then return equals(value, condition) end
  for name, operand in pairs(condition) do
    local operator = assert(OPERATORS[name], "unknown query operator " .. name)
    if not operator(value, operand) then return false end
  end
  return true
end

-- Whether `document` matches a MongoDB filter.
function forms.matches(document, filter)
  assert(json.type(filter) == "object", "a query is not an object")
  for key, condition in pairs(filter) do
    if not satisfies(document, key, condition) then return false end
  end
  return true
end

return forms
