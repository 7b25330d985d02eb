-- The status server of a caucus process that was given `status.ARGS`.
local http = require "spec.support.http"
local loop = require "spec.support.loop"

local Status = {}
Status.__index = Status

local status = { ARGS = { "--status", "127.0.0.1:0" } }

function Status:get(path)
  return http.get(self.url .. path, { authorization = self.token and "Bearer " .. self.token })
end

function Status:read(query)
  local response = self:get("/api/status" .. (query and "?" .. query or ""))
  assert(response.status == 200, response.body)
  return response.json
end

function Status:wait_until_ready()
  loop.eventually(function() return self:get("/readyz").status == 200 end, "/readyz")
end

-- Values by series, such as 'caucus_votes_total{outcome="qualified"}'. Checks the format.
function Status:metrics()
  local values, family = {}, nil
  for line in self:get("/metrics").body:gmatch "(.-)\n" do
    if not line:find "^# HELP [%l_]+ %S" then
      local declared = line:match "^# TYPE ([%l_]+) %l+$"
      local series, value = line:match "^(%l.*) (%S+)$"
      family = declared or family
      assert(declared or series and series:find(family, 1, true) == 1 and not values[series], line)
      if series then values[series] = assert(tonumber(value), line) end
    end
  end
  return values
end

function Status:wait_for_metric(series, value)
  loop.eventually(function() return self:metrics()[series] == value end, series .. " " .. value)
end

-- Returns the first agent's row, once its JSON holds `text`.
function Status:wait_for_agent(text, query)
  return loop.eventually(function()
    local response = self:get("/api/status?" .. (query or ""))
    return (response.body:match '"rows":(.*)"sections":' or ""):find(text, 1, true)
      and response.json.agents.rows[1]
  end, "an agent with " .. text)
end

function status.of(process, token)
  local url = process:wait_for_log("status page at"):match "(http://[%d.:]+)"
  return setmetatable({ url = url, token = token }, Status)
end

-- A process with `count` agents, agent-1 and so on, that run `source` against `service`.
function status.fleet(service, source, count, arguments)
  local process = require("spec.support.caucus").spawn(
    { "--fleet", "fleet.lua", "--status", "0", table.unpack(arguments or {}) }, {
      env = service:environment(),
      files = { ["agent.lua"] = source, ["fleet.lua"] = ([[
        local agents = {}
        for i = 1, %d do agents[i] = { id = "agent-" .. i, script = "agent.lua" } end
        return agents]]):format(count) },
    })
  local self = status.of(process)
  self:wait_until_ready()
  return self, process
end

return status
