-- What delegation does on either transport. `start(scripts)` runs the agents, the one called
-- "caller" no sooner than the queues can be reached, and returns the caller's crowd.
local assert = require "luassert"

local WORKER = [[
  local tries = {}
  function on_task(payload, task)
    if type(payload) ~= "table" or not payload.plan then return payload end
    local key = payload.key or ""
    tries[key] = (tries[key] or 0) + 1
    local step = payload.plan[math.min(tries[key], #payload.plan)]
    if step == "fail" then error("boom " .. tries[key]) end
    if step == "hang" then caucus.sleep(99) end
    if step == "task" then return task end
    return caucus.id .. " " .. tries[key]
  end]]

return function(it, start)
  -- The queues are q1 to q3 under a fresh prefix, which the caller's script has as q(n).
  local function run(caller, worker)
    local prefix = ("%x"):format(math.random(0))
    local head = ("local function q(n) return %q .. n end "):format(prefix)
    local scripts = {}
    for n = 1, 3 do
      local serve = ("delegation.serve { queue = q(%d), concurrency = 64 } "):format(n)
      scripts["w" .. n] = head .. (worker or serve .. WORKER)
    end
    scripts.caller = head .. "function on_start() " .. caller .. " end"
    return start(scripts)
  end

  it("carries any value there and back unchanged", function()
    local crowd = run [[
      local values = { "text", "42", '{"a": 1}', "", 42, 1.0, false, json.null, json.array(),
        { big = 1 << 60 } }
      local wrong = json.array()
      for _, value in ipairs(values) do
        local echo = delegation.call(q(1), value)
        if json.encode(echo) ~= json.encode(value) then table.insert(wrong, { value, echo }) end
      end
      say("wrong", #wrong, wrong)
      say("task", delegation.call(q(1), { plan = { "task" } },
        { tenant = "acme", traceparent = "00-ab" }))]]
    assert.are.equal(0, crowd.heard("wrong")[1])
    local task = crowd.heard("task")[1]
    assert.are.same({ "acme", "00-ab" }, { task.tenant_identifier, task.traceparent })
  end)

  it("names each kind of failure", function()
    local crowd = run [[
      say("missing", delegation.call(q(9), {}))
      say("raised", delegation.call(q(1), { plan = { "fail" } }))
      say("silent", delegation.call(q(1), { plan = { "hang" } }, { timeout = 0.05 }))
      say("function", pcall(delegation.call, q(1), { print }))
      say("list", pcall(delegation.fan_out, { { queue = q(1), paylod = 1 } }))
      say("NUL", pcall(delegation.fan_out, { q(1) .. "\0other" }))]]
    crowd.failed("missing", "not_found", "there is no queue")
    crowd.failed("raised", "failed", "boom 1")
    crowd.failed("silent", "timeout")
    assert.matches("is a function", crowd.heard("function")[2])
    assert.matches("task 1 must be", crowd.heard("list")[2])
    assert.matches("task 1 must be", crowd.heard("NUL")[2])
  end)

  -- ThreadSanitizer needs many seconds to read so much JSON.
  if os.getenv "CAUCUS_SANITIZE" ~= "thread" then
    it("refuses a task, or a fan-out, that is too large", function()
      local crowd = run [[
        say("huge", delegation.call(q(1), ("x"):rep(9 << 20)))
        local many = {}
        for i = 1, 9999 do many[i] = q(1) end
        say("many", delegation.fan_out(many, { payload = ("x"):rep(1 << 20) }))]]
      crowd.failed("huge", "too_large")
      crowd.failed("many", "overloaded", "9999 copies")
    end)
  end

  it("ends each seeded fan-out once its outcome is certain, counting only successes", function()
    local crowd = run([[
      math.randomseed(7)
      local wrong, seen = json.array(), {}
      for _ = 1, 60 do
        local count, policy = math.random(0, 6), ({ "all", "any", "majority" })[math.random(3)]
        local tasks, fates = {}, { ok = 0, fail = 0, hang = 0 }
        for i = 1, count do
          local fate = ({ "ok", "ok", "fail", "hang" })[math.random(4)]
          fates[fate] = fates[fate] + 1
          tasks[i] = { queue = q(math.random(3)), payload = { plan = { fate } } }
        end
        local needed = math.min(count,
          ({ all = count, any = 1, majority = count // 2 + 1 })[policy])
        local expected = fates.ok >= needed and "met" or fates.ok + fates.hang < needed
          and "failed" or "timeout"
        -- A certain outcome must not wait for the silent, so it gets no timeout to hide behind.
        local outcome, _, code = delegation.fan_out(tasks,
          { policy = policy, timeout = expected == "timeout" and 0.02 or math.huge })
        local got = outcome and outcome.met and outcome.succeeded >= needed and "met" or code
        if got ~= expected and (expected ~= "timeout" or outcome) then
          table.insert(wrong, { policy, fates, got })
        end
        seen[expected] = true
      end
      say("wrong", #wrong, seen, wrong)]])
    local said = crowd.heard "wrong"
    assert.are.same({ 0, { met = true, failed = true, timeout = true } }, { said[1], said[2] })
  end)

  it("gives partial results, and resends only to the silent", function()
    local crowd = run [[
      local function statuses(outcome)
        for i, reply in ipairs(outcome.replies) do
          outcome.replies[i] = reply.result or reply.code or reply.status
        end
        return outcome
      end
      local function plan(n, key, ...)
        return { queue = q(n), payload = { key = key, plan = { ... } } }
      end
      say("partial", statuses(delegation.fan_out({ plan(1, "a", "ok"), q(9),
        plan(2, "a", "hang") }, { partial = true, timeout = 1 })))
      say("resent", statuses(delegation.fan_out({ plan(1, "b", "ok"), plan(2, "b", "hang", "ok") },
        { resend = 9, timeout = 1 })))
      say("any", statuses(delegation.fan_out({ plan(1, "c", "hang"), q(2) },
        { policy = "any", payload = "x" })))
      say("share", delegation.fan_out({ q(1), q(2), q(9) },
        { policy = "majority", threshold = 0.7 }))
      local tasks = {}
      for i = 1, 90 do tasks[i] = q(i <= 63 and 1 or 9) end
      say("exact", delegation.fan_out(tasks, { policy = "majority", threshold = 0.7 }))]]
    assert.are.same({ { met = false, succeeded = 1,
      replies = { "w1 1", "not_found", "timeout" } } }, crowd.heard "partial")
    assert.are.same({ "w1 1", "w2 2" }, crowd.heard("resent")[1].replies)
    assert.are.same({ "pending", "x" }, crowd.heard("any")[1].replies)
    crowd.failed("share", "not_found", "3 of 3 tasks had to succeed")
    crowd.failed("exact", "not_found", "64 of 90 tasks had to succeed")
  end)

  it("retries only when told to, and opens and closes the breaker", function()
    local crowd = run [[
      say("retried", delegation.call(q(1), { key = "r", plan = { "fail", "ok" } }, { retries = 1 }))
      local codes = {}
      for i, cooldown in ipairs { 99, 99, 99, 0, 99, 0, 99 } do
        local result, _, code = delegation.call(q(2), { plan = { "fail", "fail", "fail", "ok" } },
          { breaker = 2, cooldown = cooldown })
        codes[i] = result or code
      end
      say("breaker", codes)]]
    assert.are.same({ "w1 2" }, crowd.heard "retried")
    assert.are.same({ { "failed", "failed", "circuit_open", "failed", "circuit_open", "w2 4",
      "w2 5" } }, crowd.heard "breaker")
  end)

  it("shares one queue among its agents, each taking one task at a time", function()
    local crowd = run([[
      local tasks, by = {}, {}
      for i = 1, 30 do tasks[i] = q(1) end
      for _, reply in ipairs(assert(delegation.fan_out(tasks)).replies) do
        by[reply.result] = true
      end
      say("by", by)]], [[
      delegation.serve { queue = q(1) }
      local busy = false
      function on_task()
        assert(not busy, "two at once")
        busy = true
        caucus.sleep(0.005)
        busy = false
        return caucus.id
      end]])
    assert.are.same({ { w1 = true, w2 = true, w3 = true } }, crowd.heard "by")
  end)
end
