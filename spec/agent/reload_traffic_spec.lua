local common = require "spec.agent.common"
local support = require "spec.support"

describe("500 reloads under traffic", function()
  it("handle each invitation once, and leave memory flat", function()
    local service = support.upstream { redis = support.redis() }
    -- A version that was never freed would keep its ballast: 80 MiB over the measured reloads.
    local script = common.voter_with [[
      BALLAST = ("x"):rep(200 * 1024)
      local choose_now = choose
      function choose(info) caucus.sleep(0.005) return choose_now(info) end
      function on_start() print "started" end]]
    local agent = service:start_agent(script)
    local function versions() return select(2, agent.stdout:gsub("started\n", "")) end

    local warm
    for reload = 1, 500 do
      service:open_election { peers = { agent.id } }
      -- A save takes a tenth of a second to settle, so most of these come by signal.
      if reload % 50 == 0 then agent:save(script .. "--" .. reload) else agent:signal "sighup" end
      agent:wait_until(function() return versions() > reload end, "a reload")
      if reload == 100 then warm = agent:resident_kib() end
    end
    agent:wait_until(function() return #agent:output "result" >= 500 end, "every result")

    for _, task in ipairs(service.tasks) do
      assert.are.equal(1, #task.attempts)
    end
    assert.are.equal(500, #agent:output "choose")
    assert.are.equal(500, #agent:output "won, attempt 1")
    assert.are.same({}, agent:log "error")
    if not support.sanitized then assert.is_true(agent:resident_kib() - warm < 8 * 1024) end
  end)
end)
