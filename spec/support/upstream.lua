-- A strict stand-in for upstream's three HTTP servers. A malformed request fails the test.
-- Fields: redis, nats, server (see http.lua), and tasks, both in order and by id.
local Task = require "spec.support.upstream_task"
local caucus = require "spec.support.caucus"
local forms = require "spec.support.upstream_forms"
local http = require "spec.support.http"
local json = require "spec.support.json"
local loop = require "spec.support.loop"

local Upstream = {}
Upstream.__index = Upstream

local function refuse(message)
  return { status = 400, json = { error = message } }
end

local function add_task(self, payload, id)
  local task = Task.new(self, id or ("task_%08x"):format(#self.tasks + 1), payload)
  table.insert(self.tasks, task)
  self.tasks[task.id] = task
  return task
end

local function submit_task(self, request)
  local task = add_task(self, request.json)
  local core = task.social_task
  if core.status == "scheduled" and core.scheduled_time and core.scheduled_time < forms.time(1) then
    if self.redis or self.nats then task:invite() end
    task:start()
  end
  return { status = 201, json = { social_task_id = task.id } }
end

local function submit_vote(self, request)
  local vote, task = request.json, self.tasks[request.json.social_task_id]
  if not task then return refuse "Vote rejected: Invalid social_task_id." end
  local refusal = task:refusal(vote.submitter_subject_id)
  if refusal then return refuse(refusal) end
  local stored = task:cast(vote.submitter_subject_id, vote.vote_data, vote.vote_id)
  return { json = { status = "accepted", qualified = stored.qualified } }
end

local COLLECTIONS = {
  social_task_core_data = function(task) return { task.social_task } end,
  social_choice_subject_spec = function(task) return { task.subject_spec } end,
  social_choice_evaluation_input = function(task) return { task.evaluation_spec } end,
  votes = function(task) return task.stored_votes end,
}

local function generic_query(self, request)
  local documents_of = assert(COLLECTIONS[request.argument], "no collection " .. request.argument)
  local found = json.array()
  for _, task in ipairs(self.tasks) do
    for _, document in ipairs(documents_of(task)) do
      if forms.matches(document, request.json) then table.insert(found, document) end
    end
  end
  if #found == 0 or self.options.working_query then return { json = found } end
  return refuse "Error during query: Object of type ObjectId is not JSON serializable"
end

local function about_task(complaint, describe)
  return function(self, request)
    local task = self.tasks[request.argument]
    return task and { json = describe(task) } or refuse(complaint)
  end
end

local ROUTES = {
  ["submit-social-choice-task"] = { "POST /submission", submit_task },
  ["parse-social-choice-task"] = { "POST /submission", function(_, request)
    return { json = { parsed = forms.task(request.json, "task_00000000") } }
  end },
  ["submit-vote"] = { "POST /intake", submit_vote },
  ["generic-query"] = { "POST /query/", generic_query },
  ["get-status"] = { "GET /query/", about_task("Error fetching status: Task not found.",
    function(task) return { status = task.social_task.status or json.null } end) },
  ["get-report"] = { "GET /query/", about_task("Error fetching report: Task not found.",
    function(task) return task.social_task.report_json or {} end) },
  ["get-full-task-bundle"] = { "GET /query/",
    about_task("Error fetching full task data: Incomplete task data found.", function(task)
      return {
        task = task.social_task, subject_spec = task.subject_spec,
        evaluation_input = task.evaluation_spec, votes = task.stored_votes,
      }
    end) },
}

-- Each server is a path prefix here, so that a request to the wrong one is noticed. In ROUTES, a
-- final slash marks a route that takes an argument.
local function check(self, request)
  local prefix, route, slash, argument = request.path:match "^(/%a+)/([%a-]+)(/?)([%w%%._~-]*)$"
  local expected = ROUTES[route] and ROUTES[route][1] or ""
  if self.options.one_url then expected = expected:gsub("/%a+", "/voting") end
  assert(prefix and expected == request.method .. " " .. prefix .. slash,
    "upstream has no route " .. request.line)
  request.route, request.argument = route, http.unescape(argument)
  if request.method == "GET" then return assert(request.body == "", "a GET with a body") end
  assert(request.headers["content-type"] == "application/json", "a POST that is not labelled JSON")
  request.json = json.decode(request.body)
  local task = route == "submit-vote" and self.tasks[forms.vote(request.json).social_task_id]
  if task then table.insert(task.attempts, request.json) end
end

local function fault_for(self, request)
  local plan = self.faults[request.route]
  if not plan or plan.times == 0 then return nil end
  plan.times = plan.times - 1
  if type(plan.fault) == "function" then return plan.fault(request) end
  return plan.fault
end

local function handle(self, request)
  check(self, request)
  local fault = fault_for(self, request) or { handled = true }
  local reply = caucus.merge(fault.handled and ROUTES[request.route][2](self, request) or {}, fault)
  if not fault.hold then return reply end
  function request.release() request.respond(reply) end
end

-- Answers the next `times` requests to `route` (by default all, until `heal`) with `fault`: a reply
-- as in http.lua, or a function of the request that returns one or nil. With `handled = true` the
-- request takes effect first. With `hold = true` the reply waits for `request.release()`.
function Upstream:fail(route, fault, times)
  assert(ROUTES[route], "no such route")
  self.faults[route] = { fault = fault, times = times or math.huge }
end

function Upstream:heal()
  self.faults = {}
end

function Upstream:stop()
  self.server:stop()
end

function Upstream:start()
  self.server:start()
end

-- The requests so far to `route`; with `argument`, only those about that task or collection.
function Upstream:requests(route, argument)
  local requests = {}
  for _, request in ipairs(self.server.requests) do
    if request.route == route and (not argument or request.argument == argument) then
      table.insert(requests, request)
    end
  end
  return requests
end

function Upstream:wait_for_requests(route, count, argument)
  return loop.eventually(function()
    local requests = self:requests(route, argument)
    return #requests >= count and requests
  end, ("%d requests to %s"):format(count, route))
end

Upstream.election_payload = forms.election_payload

-- Returns the task (see upstream_task.lua). Beyond election_payload's keys: id; custom;
-- invite = false to send no invitation; start = false to leave it scheduled.
function Upstream:open_election(election)
  local task = add_task(self, Upstream.election_payload(election), election.id)
  task.custom = election.custom
  if election.invite ~= false then task:invite() end
  if election.start ~= false then task:start() end
  return task
end

-- The variables that lead an agent here and to the buses, and make it poll often.
function Upstream:environment()
  local url, tls = self.server.url, self.options.tls
  return caucus.merge(
    self.options.one_url and { VOTING_URL = url .. "/voting" } or {
      VOTING_SUBMISSION_URL = url .. "/submission",
      VOTING_INTAKE_URL = url .. "/intake",
      VOTING_QUERY_URL = url .. "/query/",
    },
    { VOTING_RESULT_POLL_SECONDS = "0.05", CAUCUS_CA_FILE = tls and tls.file },
    self.redis and self.redis:environment(),
    self.nats and self.nats:environment())
end

function Upstream:wait_for_subscriber(id)
  if self.redis then self.redis:wait_for_subscriber(id) end
  if self.nats then self.nats:wait_for_subscriber(id) end
end

-- As caucus.start_agent. Returns once the agent listens on the buses, unless `ready` is false.
function Upstream:start_agent(source, options)
  local function ready(agent) self:wait_for_subscriber(agent.id) end
  options = caucus.merge({ ready = ready }, options)
  options.env = caucus.merge(self:environment(), options.env)
  return caucus.start_agent(source, options)
end

-- Options: redis and nats, the buses; tls, a certificate; one_url = true for VOTING_URL alone;
-- working_query = true for a generic-query that does not fail when something matches.
return function(options)
  options = options or {}
  local self = setmetatable({ options = options, tasks = {}, faults = {} }, Upstream)
  self.redis, self.nats = options.redis, options.nats
  self.server = http.serve(function(request) return handle(self, request) end, options)
  return self
end
