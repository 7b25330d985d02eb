-- `caucus serve` as a process, and a client for it.
local assert = require "luassert"
local forms = require "spec.support.upstream_forms"
local support = require "spec.support"
local tcp = require "spec.support.tcp"

local http, json = support.http, support.json

local common = {}

common.NOT_ACTIVE = "Vote rejected: Voting task is not active yet."
common.DUPLICATE = "Vote rejected: Vote already submitted for this task."

function common.hook(name, parameters)
  return { mode = "function", function_id = name .. ":1.0", parameters = parameters }
end

-- A private task among a, b and c that starts now. `changes` are laid over it, each in the part
-- that has its key, or else in social_task.
function common.task(changes)
  local payload = forms.election_payload { peers = { "a", "b", "c" } }
  for key, value in pairs(changes or {}) do
    local part = payload.social_task
    for _, each in pairs(payload) do
      if each[key] ~= nil then part = each end
    end
    part[key] = value
  end
  return payload
end

function common.public(votes, changes)
  return common.task(support.merge({ access_type = "public", duration = votes }, changes))
end

function common.vote(task_id, voter, choice)
  return {
    vote_id = "vote-of-" .. voter, social_task_id = task_id, submitter_subject_id = voter,
    vote_data = type(choice) == "table" and choice or { selected_option = choice or "a" },
    submission_time = "1970-01-01T00:00:00", qualified = false,
  }
end

function common.assert_refused(status, words, response)
  assert.are.equal(status, response.status, response.body)
  assert.truthy(response.json.error:find(words, 1, true), response.body)
end

local Service = {}
Service.__index = Service

-- Options: those of support.spawn; args, more arguments; port.
function common.serve(options)
  options = support.merge({ folder = support.folder(), port = 0, args = {} }, options)
  local process = support.spawn(
    { "serve", "--listen", "127.0.0.1:" .. options.port, table.unpack(options.args) }, options)
  local url = process:wait_for_log("listening on"):match "%S+$"
  return setmetatable({
    process = process, options = options, folder = options.folder,
    url = url, port = tonumber(url:match "%d+$"),
  }, Service)
end

-- `rules` maps names to Lua.
function common.serve_rules(rules, options)
  local files = {}
  for name, source in pairs(rules) do
    files["rules/" .. name .. ".lua"] = source
  end
  options = support.merge({ files = files, args = {} }, options)
  options.args = { "--rules", "rules", table.unpack(options.args) }
  return common.serve(options)
end

-- Kills it, and returns a new one with the same state.
function Service:restart(changes)
  self.process:kill()
  return common.serve(support.merge(self.options, { files = {} }, changes))
end

-- The same service, asked with these headers.
function Service:with(headers)
  return setmetatable(support.merge(self, { headers = headers }), Service)
end

function Service:get(path)
  return http.get(self.url .. path, self.headers)
end

function Service:post(path, value)
  return http.post(self.url .. path, value, self.headers)
end

local function body_of(response, status)
  assert.are.equal(status or 200, response.status, response.body)
  return response.json
end

function Service:submit(payload)
  return self:post("/submit-social-choice-task", payload)
end

function Service:create(payload)
  return body_of(self:submit(payload or common.task()), 201).social_task_id
end

function Service:vote(...)
  return self:post("/submit-vote", common.vote(...))
end

-- `choices` lists a voter, then its choice, and so on. Each vote must be accepted.
function Service:cast(task_id, choices)
  for i = 1, #choices, 2 do
    body_of(self:vote(task_id, choices[i], choices[i + 1]))
  end
end

function Service:status(task_id)
  return body_of(self:get("/get-status/" .. task_id)).status
end

function Service:bundle(task_id)
  return body_of(self:get("/get-full-task-bundle/" .. task_id))
end

function Service:query(collection, filter)
  return body_of(self:post("/generic-query/" .. collection, filter))
end

function Service:wait_for_status(task_id, status)
  support.eventually(function()
    return self:status(task_id) == status or support.pause(0.005)
  end, task_id .. " to be " .. status)
end

-- Waits for it.
function Service:report(task_id)
  self:wait_for_status(task_id, "complete")
  return body_of(self:get("/get-report/" .. task_id))
end

local function parse_response(buffer, position)
  local status, head, start = buffer:match("^HTTP/1%.1 (%d+)(.-)\r\n\r\n()", position)
  local after = status and start + tonumber(head:match "Content%-Length: (%d+)")
  if not after or #buffer + 1 < after then return end
  return { status = tonumber(status), json = json.decode(buffer:sub(start, after - 1)) }, after
end

-- A connection that stays open. Its `vote` does not wait; `on_response` gets each answer.
function Service:booth(on_response)
  local connection = assert(tcp.connect(self.port))
  connection:read(parse_response, on_response)
  function connection.vote(...)
    local body = json.encode(common.vote(...))
    connection:write(("POST /submit-vote HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n"
      .. "Content-Type: application/json\r\n\r\n%s"):format(#body, body))
  end
  return connection
end

-- Sends a vote for each voter, all at once. Returns how often each error, or "accepted", came back.
function Service:vote_together(task_id, voters)
  local booths, outcomes, answers = {}, {}, 0
  for i = 1, #voters do
    booths[i] = self:booth(function(response)
      local outcome = response.json.error or response.json.status
      outcomes[outcome], answers = (outcomes[outcome] or 0) + 1, answers + 1
    end)
  end
  for i, voter in ipairs(voters) do
    booths[i].vote(task_id, voter)
  end
  support.eventually(function() return answers == #voters end, "every answer")
  return outcomes
end

function common.pluck(documents, key)
  local values = {}
  for i, document in ipairs(documents) do
    values[i] = document[key]
  end
  return values
end

return common
