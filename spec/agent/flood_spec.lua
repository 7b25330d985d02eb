local support = require "spec.support"

-- No choose returns, so that the work piles up.
local SCRIPT = [[
function choose()
  print "handled"
  require("caucus").sleep(3600)
end]]

local INVITATION = '{"event_type":"voting_invite","event_data":{"custom_data":{"padding":"%s"},'
  .. '"voting_info":{"social_task_id":"task_%d","voting_options_map":{"agent-a":""}}}}'

local function dropped_by(agent)
  local total = 0
  for count in agent.stderr:gmatch "dropped (%d+) message" do
    total = total + tonumber(count)
  end
  return total
end

for name, start in pairs { ["Redis"] = support.redis, ["NATS #threads"] = support.nats } do
  describe("a flood on " .. name, function()
    -- Returns how much the agent grew, in KiB.
    local function flood(limit, sent, padding)
      local bus = start()
      local service = support.upstream { [bus.name:lower()] = bus }
      local agent = service:start_agent(SCRIPT, { args = { limit, "--grace=0" } })
      local before = agent:resident_kib()
      for i = 1, sent do
        bus:publish(agent.id, INVITATION:format(padding, i))
        if i % 100 == 0 then bus:flush() end
      end
      local function accounted_for() return #agent:output "handled" + dropped_by(agent) end
      agent:wait_until(function() return accounted_for() >= sent end, "the whole flood")
      local growth = agent:resident_kib() - before
      agent:stop()
      assert.are.equal(sent, accounted_for())
      assert.is_true(#agent:log("dropped", (limit:match "^[^=]+")) > 0)
      return growth, #agent:output "handled"
    end

    it("past --max-pending is dropped, and counted", function()
      assert.are.equal(100, select(2, flood("--max-pending=100", 5000, "")))
    end)

    it("past --max-backlog is dropped, and counted, and memory stays bounded", function()
      -- 28 MB is under the 32 MB at which Redis would cut off a subscriber that is kept waiting.
      local growth = flood("--max-backlog=1", 2800, ("x"):rep(10000))
      if not support.sanitized then assert.is_true(growth < 20 * 1024, growth .. " KiB") end
    end)
  end)
end

describe("a storm of failures", function()
  it("is cut down to a few lines, the last of which says so", function()
    local service = support.upstream { redis = support.redis() }
    local agent = service:start_agent [[
      local function fail(name) print(name) error "typo" end
      require("caucus").every(0.001, function() fail "timer" end)
      for _ = 1, 50 do require("caucus").spawn(fail, "spawned") end
      function choose() fail "choose" end]]
    for _ = 1, 50 do
      service:open_election { peers = { agent.id } }
    end
    for _, name in ipairs { "timer", "spawned", "choose" } do
      agent:wait_until(function() return #agent:output(name) >= 50 end, "the failures")
      agent:wait_for_log(name, "typo", "similar lines will only be counted")
      assert.is_true(#agent:log(name, "typo") < 50)
    end
  end)
end)
