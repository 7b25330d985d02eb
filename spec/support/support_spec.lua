-- The other specs trust these checks to fail when they should.
local cleanup = require "spec.support.cleanup"
local support = require "spec.support"
local http, json = support.http, support.json

describe("the stand-in for upstream", function()
  local service, task, vote

  before_each(function()
    service = support.upstream()
    task = service:open_election { peers = { "agent-a" }, invite = false }
    vote = {
      vote_id = "0b0e5a3c-7d0f-4c57-9a53-2f6f1d6c8e11", social_task_id = task.id,
      submitter_subject_id = "agent-a", vote_data = { selected_option = "agent-a" },
      submission_time = "1970-01-01T00:00:00", qualified = false,
    }
  end)

  local function post(path, body, headers)
    return http.post(service.server.url .. path, body, headers)
  end

  it("counts a well-formed vote", function()
    assert.is_true(post("/intake/submit-vote", vote).json.qualified)
    assert.are.same({ "agent-a" }, task:wait().winners)
  end)

  for complaint, change in pairs {
    ["unknown key extra"] = { extra = 1 },
    ["vote_id must be"] = { vote_id = "1" },
    ["vote_data must be"] = { vote_data = json.array() },
    ["submission_time must be"] = { submission_time = "1970-01-01T00:00:00Z" },
  } do
    it("fails the test with: " .. complaint, function()
      assert.error_matches(function()
        post("/intake/submit-vote", support.merge(vote, change))
      end, complaint)
    end)
  end

  it("fails the test on a request to the wrong server, or of the wrong type", function()
    assert.error_matches(function() post("/query/submit-vote", vote) end, "no route")
    assert.error_matches(function()
      post("/intake/submit-vote", vote, { ["content-type"] = "text/plain" })
    end, "not labelled JSON")
  end)

  it("fails a generic query that matches, as upstream does", function()
    local path = "/query/generic-query/social_task_core_data"
    assert.are.equal(400, post(path, { org_ids = "agent-a" }).status)
    assert.are.equal("[]", post(path, { org_ids = { ["$in"] = { "agent-b" } } }).body)
  end)
end)

describe("the end of a test", function()
  for complaint, script in pairs {
    ["sanitizer found a fault"] = "echo 'ERROR: LeakSanitizer: detected memory leaks' >&2",
    ["died of SIGSEGV"] = "ulimit -c 0; kill -SEGV $$",
  } do
    it("says when a process " .. complaint, function()
      support.run({}, { wrapper = { "sh", "-c", script } })
      assert.error_matches(function() cleanup.run(false) end, complaint)
    end)
  end
end)

for name, start in pairs {
  ["Redis"] = function() return support.redis() end,
  ["Redis with a user and TLS"] = function()
    return support.redis { user = "ann", password = "secret", tls = support.certificate() }
  end,
  ["NATS"] = function() return support.nats() end,
  ["NATS with credentials and TLS"] = function()
    return support.nats { creds = true, tls = support.certificate() }
  end,
} do
  describe(name, function()
    it("carries a message after a restart", function()
      local bus = start()
      bus:restart()
      assert.are.equal(0, bus:subscribers "news")
      local messages = bus:subscribe "news"
      assert.are.equal(1, bus:subscribers "news")
      bus:publish("news", "a\r\n\0b")
      assert.are.equal("a\r\n\0b", support.eventually(function() return messages[1] end).data)
    end)
  end)
end
