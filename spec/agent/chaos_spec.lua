-- CHAOS_ELECTIONS sets the length of the run, and CHAOS_SEED its choice of mishaps.
local common = require "spec.agent.common"
local support = require "spec.support"

local ELECTIONS = tonumber(os.getenv "CHAOS_ELECTIONS" or 100)
local SEED = tonumber(os.getenv "CHAOS_SEED" or 1)

-- No two calls of choose return the same ballot, so a second choice would show.
local SCRIPT = common.voter_with [[
function choose()
  caucus.sleep(math.random() * 0.01)
  return { selected_option = voting.subject_id, nonce = math.random(1 << 40) }
end
function on_result(task_id, report, attempt)
  caucus.sleep(math.random() * 0.01)
  print(("result %s %d %s"):format(task_id, attempt, report.winners[1]))
end]]

local HTTP_FAULTS = {
  { cut = "all" },
  { handled = true, cut = "all" },
  { handled = true, cut = "part" },
  { handled = true, delay = 0.2 },
  { status = 502, body = "<h1>Bad Gateway</h1>" },
}

local function pick(list)
  return list[math.random(#list)]
end

-- The attempts with which each task's result was delivered, in order.
local function deliveries(lives)
  local attempts = {}
  for _, agent in ipairs(lives) do
    local seen = {}
    for task_id, attempt in agent.stdout:gmatch "result (%S+) (%d+) agent%-a\n" do
      assert(not seen[task_id], "one process delivered " .. task_id .. " twice")
      seen[task_id], attempts[task_id] = true, attempts[task_id] or {}
      table.insert(attempts[task_id], tonumber(attempt))
    end
  end
  return attempts
end

describe(("%d elections amid chaos, with seed %d #threads"):format(ELECTIONS, SEED), function()
  it("end with exactly one vote each, and every result delivered", function()
    math.randomseed(SEED)
    local buses = { support.redis(), support.nats() }
    local service = support.upstream { redis = buses[1], nats = buses[2], working_query = true }
    local lives = { service:start_agent(SCRIPT) }
    local function agent() return lives[#lives] end

    local mishaps = {
      function() table.insert(lives, agent():restart { ready = false }) end,
      function() agent():save(SCRIPT .. "--" .. #service.tasks) end,
      function() pick(buses):restart() end,
      function() pick(buses):freeze() end,
      function() pick(buses):thaw() end,
      function() service:fail("submit-vote", pick(HTTP_FAULTS), 3) end,
      function()
        service:fail(pick { "get-status", "get-report", "generic-query" }, pick(HTTP_FAULTS), 2)
      end,
      function()
        service:stop()
        support.pause(0.02)
        service:start()
      end,
    }
    for number = 1, ELECTIONS do
      local task = service:open_election { peers = { "agent-a" }, invite = false, start = false }
      task:invite(pick(buses))
      support.pause(math.random() * 0.02)
      task:start()
      if math.random(10) == 1 then pick(service.tasks):invite(pick(buses)) end
      -- Every kind in turn, so that a short run has them all, and as many again at random.
      if number % 4 == 0 then mishaps[number // 4 % #mishaps + 1]() end
      if math.random(4) == 1 then pick(mishaps)() end
    end
    for _, bus in ipairs(buses) do
      bus:thaw()
    end

    for _, task in ipairs(service.tasks) do
      task:wait()
    end
    agent():wait_until(function()
      local attempts = deliveries(lives)
      for _, task in ipairs(service.tasks) do
        if not attempts[task.id] then return false end
      end
      return true
    end, "every result")
    assert.are.equal(0, agent():stop())

    local attempts = deliveries(lives)
    for _, task in ipairs(service.tasks) do
      assert.are.equal(1, #task.stored_votes)
      common.assert_one_ballot(task)
      for i = 2, #attempts[task.id] do
        assert.is_true(attempts[task.id][i] > attempts[task.id][i - 1])
      end
    end
  end)
end)
