local support = require "spec.support"

local json = support.json

describe("the SDK's task queue", function()
  local redis
  before_each(function() redis = support.redis() end)

  local function start(source, options)
    return support.start_agent('local caucus = require "caucus" ' .. source,
      support.merge({ env = { REDIS_URL = redis.url } }, options))
  end

  local function push(task)
    redis:command("LPUSH", "jobs:inbox", type(task) == "table" and json.encode(task) or task)
  end

  local function next_result()
    return json.decode(support.eventually(function()
      return redis:command("RPOP", "jobs:results") or support.pause(0.005)
    end, "a result"))
  end

  it("takes tasks in order through both handlers, and names the stage that failed", function()
    start [[
      function on_preprocess(task)
        local how = task.job_data.how
        if how == "drop" then return end
        if how == "raise" then error "early" end
        if how == "bare" then return task end
        if how == "split" then
          return { { task_id = "part", job_data = { n = 1 } }, { job_data = { how = "late" } } }
        end
        return { task }
      end
      function on_data(task)
        if task.job_data.how == "late" then error "late" end
        if task.job_data.how == "number" then return 1 end
        return { job_output = { n = task.job_data.n, meta = task.task_metadata } }
      end]]
    push '\u{FEFF}{"id": "plain",\r\n "job_data": {"n": 5}, "task_metadata": null}\r\n'
    for _, how in ipairs { "drop", "split", "raise", "bare", "number" } do
      push { task_id = how, job_data = { how = how } }
    end
    push "{"
    push { job_data = {} }
    push(("x"):rep(9 << 20))

    assert.are.same({ task_id = "plain", origin_task_id = "plain",
      job_output = { n = 5, meta = {} }, job_output_metadata = {},
      job_output_trace_data = {}, is_error = false, error_data = {} }, next_result())
    local part = next_result()
    assert.are.same({ "part", "split", 1 },
      { part.task_id, part.origin_task_id, part.job_output.n })
    for _, expected in ipairs {
      { "split", "data", "late" }, { "raise", "preprocess", "early" },
      { "bare", "preprocess", "a list of tasks" },
      { "number", "data", "must return a table" }, { json.null, "preprocess", "invalid JSON" },
      { json.null, "preprocess", "no task_id" }, { json.null, "preprocess", "too large" },
    } do
      local result = next_result()
      assert.are.same({ expected[1], true, expected[2] },
        { result.task_id, result.is_error, result.error_data.stage })
      assert.matches(expected[3], result.error_data.message)
    end
    assert.are.same({}, redis:command("KEYS", "*"))
  end)

  it("takes a task up again after a crash, but not for ever", function()
    local source = [[function on_data(task)
      print("took " .. task.task_id)
      if task.task_id == "fatal" or caucus.settings.hang then caucus.sleep(99) end
      return {}
    end]]
    local agent = start(source, { args = { "--set", "hang=1" } })
    push { task_id = "good" }
    agent:wait_for_output "took good"
    agent = agent:restart { args = {} }
    assert.is_false(next_result().is_error)

    push { task_id = "fatal" }
    for _ = 1, 5 do
      agent:wait_for_output "took fatal"
      agent = agent:restart()
    end
    assert.matches("never finished", next_result().error_data.message)
  end)

  it("shares the queue among agents, each task once #threads", function()
    start([[function on_data() caucus.sleep(0.002) return { job_output = { by = caucus.id } } end]],
      { args = { "--id", "a", "--id", "b", "--id", "c", "--threads", "2" } })
    for i = 1, 60 do push { task_id = i } end
    local done, by = {}, {}
    for _ = 1, 60 do
      local result = next_result()
      done[result.task_id], by[result.job_output.by] = true, true
    end
    assert.are.same({ 60, { a = true, b = true, c = true } }, { #done, by })
    assert.are.same({}, redis:command("KEYS", "*"))
  end)

  it("reports its task at a stop, and leaves the next in the queue", function()
    local agent = start [[function on_data() print "took" caucus.sleep(0.5) return {} end]]
    push { task_id = "first" }
    push { task_id = "second" }
    agent:wait_for_output "took"
    assert.are.equal(0, agent:stop())
    assert.are.equal("first", next_result().task_id)
    assert.are.same({ "jobs:inbox" }, redis:command("KEYS", "*"))
  end)

  it("holds a result through a refusal and a lost connection, and outlives a restart", function()
    redis:command("SET", "jobs:results", "not a list")
    local agent = start [[function on_data(task) print("took " .. task.task_id) return {} end]]
    push { task_id = "held" }
    agent:wait_for_log("refused", "WRONGTYPE")
    redis:command("CLIENT", "KILL", "USER", "default")
    redis:command("DEL", "jobs:results")
    assert.are.equal("held", next_result().task_id)
    redis:restart()
    push { task_id = "later" }
    assert.are.equal("later", next_result().task_id)
    assert.are.same({ "took held", "took later" }, agent:wait_for_lines(2))
  end)

  it("pushes the result of a task that Redis forgot in a restart", function()
    local agent = start [[
      function on_data()
        print "took"
        while not io.open("go") do caucus.sleep(0.005) end
        return { job_output = { done = true } }
      end]]
    push { task_id = "forgotten" }
    agent:wait_for_output "took"
    redis:restart()
    agent:wait_for_log "connected to Redis"
    agent.folder:save("go", "")
    assert.are.same({ done = true }, next_result().job_output)
    assert.are.same({}, redis:command("KEYS", "*"))
  end)

  it("dials again when its Redis has become a replica, and loses no result", function()
    local agent = start [[
      function on_data()
        print "took"
        while not io.open("go") do caucus.sleep(0.005) end
        return {}
      end]]
    push { task_id = "held" }
    agent:wait_for_output "took"
    redis:command("REPLICAOF", "127.0.0.1", support.free_port())
    agent.folder:save("go", "")
    agent:wait_for_log "has become a replica"
    redis:command("REPLICAOF", "NO", "ONE")
    assert.are.equal("held", next_result().task_id)
    assert.are.same({}, redis:command("KEYS", "*"))
  end)

  it("does not take a Redis that is loading its data for one that refuses the login", function()
    redis = support.redis {
      args = { "--key-load-delay", 100000, "--loading-process-events-interval-bytes", 1024 } }
    redis:command("CONFIG", "SET", "rdbcompression", "no")
    for i = 1, 999 do redis:command("SET", i, ("x"):rep(2000)) end
    redis:command "SAVE"
    assert.error_matches(function() redis:restart() end, "LOADING")
    start "function on_data() end":wait_for_log("warn", "still loading its data")
  end)

  it("refuses a script that needs it when REDIS_URL is not set", function()
    local agent = start("function on_data() end", { env = {} })
    assert.are.equal(2, agent:wait())
    assert.matches("needs REDIS_URL", agent.stderr)
  end)
end)

describe("caucus.subject", function()
  local SOURCE = [[local caucus = require "caucus"
    function on_start()
      print(pcall(function() return caucus.subject end))
      print(caucus.subject and caucus.subject.name, caucus.subject and caucus.subject.name,
        caucus.other)
    end]]

  it("is fetched when first read, again after a failure, and then kept", function()
    local asked = 0
    local server = support.http.serve(function()
      asked = asked + 1
      if asked == 1 then
        return { status = 500, json = { success = false, error = "database down" } }
      end
      return { json = { success = true, data = { name = "Ay" } } }
    end)
    local agent = support.start_agent(SOURCE, { id = "a/b", env = { SUBJECT_DB_URL = server.url } })
    local lines = agent:wait_for_lines(2)
    assert.matches("HTTP 500: database down", lines[1])
    assert.are.same({ "Ay\tAy\tnil", 2, "/api/subjects/a%2Fb" },
      { lines[2], asked, server.requests[1].path })
  end)

  it("is nil without SUBJECT_DB_URL", function()
    assert.are.same({ "true\tnil", "nil\tnil\tnil" }, support.start_agent(SOURCE):wait_for_lines(2))
  end)
end)
