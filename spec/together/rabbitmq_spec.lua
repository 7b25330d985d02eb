local FULL_STDOUT = require("spec.support.caucus").FULL_STDOUT
local crowd = require "spec.together.crowd"
local support = require "spec.support"

local json = support.json

describe("delegation over RabbitMQ #threads", function()
  local rabbit
  lazy_setup(function() rabbit = support.rabbitmq { heartbeat = 2 } end)
  lazy_teardown(function() return rabbit and rabbit:close() end)
  before_each(function() rabbit:start() end)

  local function start(scripts, options)
    options = support.merge({ env = { AMQP_URL = rabbit.url }, args = { "--grace", "0" } }, options)
    local run = crowd(scripts, options)
    for id, source in pairs(scripts) do
      if source:find "function on_task" then run:wait_for_log(id, "taking tasks from") end
    end
    return run
  end

  local function delegate(arguments, options)
    return support.spawn({ "delegate", table.unpack(arguments) },
      support.merge({ env = { AMQP_URL = rabbit.url } }, options))
  end

  -- See peer.py. `next` returns the next line that it prints.
  local function start_peer()
    local process = support.spawn_program({ "/usr/bin/python3", "spec/together/peer.py",
      rabbit.url }, { stdin = true })
    local peer, seen = {}, 0
    function peer.next()
      seen = seen + 1
      return json.decode(process:wait_for_lines(seen)[seen])
    end
    function peer.order(command) process:write(json.encode(command) .. "\n") end
    peer.replies = peer.next().replies
    return peer
  end

  require "spec.together.delegating"(it, function(scripts)
    local caller = scripts.caller
    scripts.caller = nil
    start(scripts, { threads = 2 })
    return start { caller = caller }
  end)

  it("answers an independent caller, and says what is wrong with a malformed task", function()
    local run = start { census = [[function on_task(payload, task)
      if payload.input == "raise" then error "unknown river" end
      return { answer = payload.input or payload, tenant = task.tenant_identifier,
        trace = task.traceparent }
    end]] }
    local peer = start_peer()
    local function send(body, properties)
      peer.order { to = "agent.census", body = body, properties = properties }
      local reply = peer.next()
      return json.decode(reply.body), reply
    end
    local function envelope(content)
      return json.encode { content = content, agent = "agent.census", tenant_identifier = "acme",
        conversation_id = "", message_id = 7, reply_to = peer.replies, correlation_id = "in-body" }
    end

    local body, reply = send(envelope '{"input": "otters"}',
      { correlation_id = "other", headers = { traceparent = "00-ab" } })
    assert.are.same({ "success", '{"answer":"otters","tenant":"acme","trace":"00-ab"}' },
      { body.status, body.result })
    assert.are.same({ "in-body", "application/json", 2 },
      { reply.correlation_id, reply.content_type, reply.delivery_mode })
    assert.matches("plain words", send(envelope "plain words").result)
    body = send(envelope '{"input": "raise"}')
    assert.are.same({ "error", body.error_message }, { body.status, body.error })
    assert.matches("unknown river", body.error)

    peer.order { to = "agent.census", body = "no address" }
    for text, why in pairs { ["{"] = "invalid JSON", [""] = "invalid JSON",
      ['{"input": 1}'] = "content", ["[]"] = "content" } do
      body, reply = send(text, { reply_to = peer.replies, correlation_id = "in-properties" })
      assert.are.same({ "error", "in-properties" }, { body.status, reply.correlation_id })
      assert.matches(why, body.error)
    end

    peer.order { delete = "agent.census" }
    run:wait_for_log("the queue was deleted")
    run:wait_until(function() return #run:log "taking tasks from" == 2 end, "a new queue")
    assert.are.equal("success", send(envelope "{}").status)
  end)

  it("calls an independent callee, keeping only the first reply that it waits for", function()
    local peer = start_peer()
    peer.order { consume = "python" }
    peer.next()
    local run = start { a = [[function on_start()
      for i = 1, 4 do
        say("call " .. i, delegation.call("python", { input = i }, { traceparent = "00-cd" }))
      end
    end]] }
    local function answer(...)
      local request = peer.next()
      local task = json.decode(request.body)
      peer.order { to = task.reply_to, body = '{"status": "success"}',
        properties = { correlation_id = "unknown" } }
      peer.order { to = task.reply_to, body = '{"status": "success"}' }
      for _, body in ipairs { ... } do
        peer.order { to = task.reply_to, body = body,
          properties = { correlation_id = task.correlation_id } }
      end
      return task, request
    end

    local task, request = answer('{"status": "success", "result": "{\\"answer\\": 14}"}',
      '{"status": "error"}')
    local id = request.correlation_id
    assert.are.same({ content = '{"input":1}', agent = "python", tenant_identifier = "",
      conversation_id = id, message_id = id, correlation_id = id, reply_to = request.reply_to,
    }, task)
    assert.are.same({ 2, "00-cd" }, { request.delivery_mode, request.headers.traceparent })
    answer '{"status": "error", "result": null, "error_message": "unknown river"}'
    answer '{"status": "success", "error": "only here"}'
    answer "not JSON"
    assert.are.same({ { answer = 14 } }, run.heard "call 1")
    run.failed("call 2", "failed", "unknown river")
    run.failed("call 3", "failed", "only here")
    run.failed("call 4", "bad_reply")
  end)

  it("gives a killed worker's task to another, but not for ever", function()
    local worker = [[delegation.serve { queue = "risky" }
      function on_task(payload)
        say "taken"
        if payload.input == "fatal" or caucus.id == "first" then caucus.sleep(99) end
        return caucus.id
      end]]
    local first = start { first = worker }
    local caller = delegate { "risky", "--input", "x" }
    first.heard "taken"
    local second = start { second = worker }
    first:kill()
    assert.are.equal(0, caller:wait())
    assert.are.equal('{"queue":"risky","status":"success","result":"second"}\n', caller.stdout)

    second:stop()
    caller = delegate { "risky", "--input", "fatal" }
    for _ = 1, 5 do
      local victim = start { victim = worker }
      victim.heard "taken"
      victim:kill()
    end
    start { spared = worker }
    assert.are.equal(1, caller:wait())
    assert.matches("5 workers have taken the task", caller.stderr)
  end)

  it("finishes its task at a stop, and leaves the next to another", function()
    local worker = [[delegation.serve { queue = "steady" }
      function on_task() say "taken" caucus.sleep(0.3) return caucus.id end]]
    local first = start({ first = worker }, { args = {} })
    local caller = delegate { "steady", "steady", "--input", "x" }
    first.heard "taken"
    assert.are.equal(0, first:stop())
    local second = start { second = worker }
    assert.are.equal(0, caller:wait())
    assert.are.equal(2, #first:output "taken" + #second:output "taken")
  end)

  it("takes a task while events fill the backlog", function()
    local run = start({ crowded = [[
      function on_event() caucus.sleep(99) end
      function on_task() return "done" end
      function on_start()
        for _, size in ipairs { 100000, 0 } do
          while events.tell(caucus.id, { content = ("x"):rep(size) }) do end
        end
        say "full"
      end]] }, { args = { "--grace", "0", "--max-backlog", "1" } })
    run.heard "full"
    local caller = delegate { "agent.crowded", "--input", "x" }
    assert.are.equal(0, caller:wait())
    assert.matches('"result":"done"', caller.stdout)
  end)

  it("exits 1 for a missing queue or broker, with one line that promises no retry", function()
    local caller = delegate { "agent.nobody", "--input", "x" }
    assert.are.equal(1, caller:wait())
    assert.are.equal("caucus: there is no queue called 'agent.nobody'\n", caller.stderr)
    local url = "amqp://127.0.0.1:" .. support.free_port()
    caller = delegate({ "agent.nobody", "--input", "x" }, { env = { AMQP_URL = url } })
    assert.are.equal(1, caller:wait())
    assert.are.equal("caucus: RabbitMQ at " .. url .. " is unavailable: cannot connect\n",
      caller.stderr)
  end)

  it("fails if it cannot print the answer", function()
    start { brief = [[function on_task() return 1 end]] }
    local caller = delegate({ "agent.brief", "--input", "x" }, { wrapper = FULL_STDOUT })
    assert.are.equal(1, caller:wait())
    assert.matches("cannot write the result", caller.stderr)
  end)

  if os.getenv "CAUCUS_SANITIZE" ~= "thread" then -- which is slow to read so much JSON
    it("says that a task or a result is too large, and does not try it again", function()
      local patient = { args = { "--cpu-limit", "60" } }
      local worker = start({ wordy = [[
        function on_task() say "ran" return ("x"):rep(9 << 20) end]] }, patient)
      local run = start({ a = [[function on_start()
        say("task", delegation.call("agent.wordy", ("\1"):rep(1400 << 10), { retries = 9 }))
        say("result", delegation.call("agent.wordy", {}, { retries = 9 }))
      end]] }, patient)
      run.failed("task", "too_large", "the task is larger than 8 MiB")
      run.failed("result", "too_large", "the result is larger than 8 MiB")
      assert.are.same({ 1, 0 }, { #worker:output "ran", #worker:log "refused" })
    end)
  end

  it("keeps up its heartbeats during a long handler", function()
    local run = start { slow = [[function on_task() say "taken" caucus.sleep(6.5) end]] }
    local caller = delegate { "agent.slow", "--input", "x" }
    assert.are.equal(0, caller:wait())
    assert.are.same({ 1, 0 }, { #run:output "taken", #run:log "unavailable" })
  end)

  it("checks certificates and passwords, and shows neither secret nor hang", function()
    start { secure = [[function on_task(payload) return payload end]] }
    local function call(url, ca_file)
      local run = delegate({ "agent.secure", "--payload", "-" },
        { env = { AMQP_URL = url, CAUCUS_CA_FILE = ca_file }, stdin = '\u{FEFF}{"a": []}\r\n' })
      return run:wait(), run.stdout .. run.stderr
    end
    local function refused(words, ...)
      local code, output = call(...)
      assert.are.equal(1, code)
      assert.matches(words, output)
      return output
    end
    assert.are.same({ 0, '{"queue":"agent.secure","status":"success","result":{"a":[]}}\n' },
      { call(rabbit.tls_url .. "/%2F", rabbit.certificate.file) })
    refused('"code":"tls"', rabbit.tls_url)
    refused('"code":"tls"', rabbit.tls_url:gsub("127.0.0.1", "localhost"), rabbit.certificate.file)
    refused("vhost other not found", rabbit.url .. "/other")
    refused('"code":"unreachable"', "amqp://127.0.0.1:" .. support.free_port())
    assert.not_matches("hunter2",
      refused("ACCESS_REFUSED", (rabbit.url:gsub("//", "//guest:hunter2@"))))
  end)

  it("holds only so much for a broker that is away, and says that it was not sent", function()
    local run = start({ a = [[function on_start()
      local big = ("x"):rep(600 << 10)
      local first = caucus.spawn(delegation.call, "q", big, { timeout = 0.2 })
      say("second", caucus.spawn(delegation.call, "q", big):wait())
      say("first", first:wait())
      say("third", delegation.call("q", big, { timeout = 0 }))
    end]] }, {
      env = { AMQP_URL = "amqp://127.0.0.1:" .. support.free_port() },
      args = { "--max-backlog", "1" },
    })
    run.failed("second", "overloaded")
    run.failed("first", "unreachable", "not sent")
    run.failed("third", "unreachable")
  end)

  it("says why a broker that is short of memory holds a task, and goes on after", function()
    local function allow_memory(share)
      local ctl = support.spawn_program({ "/usr/lib/rabbitmq/bin/rabbitmqctl",
        "set_vm_memory_high_watermark", share }, { env = rabbit.env })
      assert.are.equal(0, ctl:wait(120))
    end
    start { modest = [[function on_task() return "done" end]] }
    allow_memory "0"
    local run = start { a = [[
      function on_start() say("call", delegation.call("agent.modest")) end]] }
    run:wait_for_log("RabbitMQ", "low on memory")
    allow_memory "0.4"
    assert.are.same({ "done" }, run.heard "call")
    run:wait_for_log "connected to RabbitMQ"
  end)

  it("goes on after a restart of the broker, which keeps the unfinished task", function()
    local worker = start { patient = [[
      delegation.serve { concurrency = 4 }
      local calls = 0
      function on_task(payload)
        calls = calls + 1
        print("took " .. payload)
        if calls == 1 then caucus.sleep(999) end
        return payload
      end]] }
    local run = start { a = [[function on_start()
      say("lost", delegation.call("agent.patient", "first"))
      say("after", delegation.call("agent.patient", "second", { retries = 5 }))
    end]] }
    worker:wait_for_output "took first"
    rabbit:stop()
    run.failed("lost", "unreachable", "may still run")
    rabbit:start()
    assert.are.same({ "second" }, run.heard "after")
    worker:wait_until(function() return #worker:output "took first" == 2 end,
      "the first task again")
  end)
end)
