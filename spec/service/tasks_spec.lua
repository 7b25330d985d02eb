local common = require "spec.service.common"
local forms = require "spec.support.upstream_forms"
local support = require "spec.support"

local assert_refused, json = common.assert_refused, support.json
local TASKS = "social_task_core_data"

describe("creating a task", function()
  local service
  before_each(function() service = common.serve() end)

  it("stores upstream's forms, which parsing only shows", function()
    local time = "2999-03-01T09:05:00.000000"
    local payload = common.task {
      creation_time = time, scheduled_time = time, enable_live_streaming = false, duration = 2,
      goal = { run = 9007199254740993, share = 0.1, none = json.array() }, report = { draft = 1 },
    }
    local parsed = service:post("/parse-social-choice-task", payload).json.parsed
    assert.are.same(forms.task(payload, parsed.social_task.social_task_id), parsed)
    assert.are.same({}, service:query(TASKS, {}))

    local id = service:create(payload)
    local stored = forms.task(payload, id)
    assert.truthy(id:find "^task_%x%x%x%x%x%x%x%x$")
    assert.are.same({
      task = stored.social_task, subject_spec = stored.subject_spec,
      evaluation_input = stored.evaluation_spec, votes = {},
    }, service:bundle(id))
    assert.are.equal("scheduled", service:status(id))
    assert.are.same({ draft = 1 }, service:get("/get-report/" .. id).json)
    assert.are.same({ enabled = false }, service:get("/is-live-streaming-enabled/" .. id).json)
  end)

  it("starts one with no status or time before it answers", function()
    local id = service:create(common.task { status = json.null, scheduled_time = json.null })
    local task = service:bundle(id).task
    assert.are.equal("started", task.status)
    assert.is_true(task.started_at >= task.scheduled_time)
    assert.are.equal("{}", service:get("/get-report/" .. id).body)
  end)

  it("starts a scheduled one when its time comes, and not before", function()
    local id = service:create(common.task { scheduled_time = forms.time(2) })
    service:wait_for_status(id, "started")
    local task = service:bundle(id).task
    assert.is_true(task.started_at >= task.scheduled_time)
  end)

  it("reads a time however it is spelt", function()
    for _, time in ipairs {
      "2999-03-01T09:05:00", "2999-03-01 09:05:00", "2999-03-01T09:05:00Z", "2999-03-01T09:05Z",
      "2999-03-01T11:05:00+02:00", "2999-03-01T09:05:00.000", " 2999-03-01t09:05:00z ",
    } do
      local id = service:create(common.task { scheduled_time = time })
      assert.are.equal("2999-03-01T09:05:00.000000", service:bundle(id).task.scheduled_time)
    end
  end)

  it("names the field that is wrong, and stores nothing", function()
    for words, changes in pairs {
      ["social_task.org_ids must list"] = { org_ids = json.array() },
      ["social_task.org_ids must be"] = { org_ids = { "a", 7 } },
      ["social_task.access_type"] = { access_type = "secret" },
      ["social_task.status"] = { status = "complete" },
      ["social_task.scheduled_time"] = { scheduled_time = "03/01/2027" },
      ["social_task.topics"] = { topics = {} },
      ["social_task.duration"] = { access_type = "public", duration = 0 },
      ["did you mean scheduled_time"] = { scheduled_time = json.null, schedule_time = "" },
      ["properties.quorum is 4"] = { properties = { quorum = 4 } },
      ["properties.seats"] = { properties = { seats = 1.5 } },
      ["properties.deadline must"] = { properties = { deadline = 1800000000 } },
      ["properties.deadline would have passed"] = { properties = { deadline = forms.time(-9) } },
      ["subject_spec.voting_options"] = { voting_options = {} },
      ["evaluation_spec.voting_pqt: a hook has"] = { voting_pqt = {} },
      ["evaluation_spec.evaluation: no hook called x"] = { evaluation = common.hook "x" },
      ["no function called award"] = { post_award = common.hook "plurality-count" },
      ["no hook called lib/ballots"] = { evaluation = common.hook "lib/ballots" },
    } do
      assert_refused(400, words, service:submit(common.task(changes)))
    end
    local payload = common.task()
    payload.subject_spec.title = nil
    assert_refused(400, "subject_spec.title is missing", service:submit(payload))
    assert_refused(400, "social_task is missing", service:submit(json.array()))
    assert.are.same({}, service:query(TASKS, {}))
  end)

  it("answers a repeated Idempotency-Key with the first task, even after a crash", function()
    local key = { ["Idempotency-Key"] = "nightly" }
    local id = service:with(key):create()
    service = service:restart():with(key)
    assert.are.equal(id, service:create(common.task { creation_time = forms.time(60) }))
    assert_refused(422, "different task", service:submit(common.task { title = "Other" }))
    assert.are_not.equal(id, service:create(common.task { created_by_subject_id = "other" }))
    assert.are.equal(2, #service:query(TASKS, {}))
  end)

  it("answers a repeat that would no longer be accepted as a new task", function()
    local key = { ["Idempotency-Key"] = "nightly" }
    local task = common.task { post_award = common.hook "own" }
    service = common.serve_rules { own = "function award() return {} end" }
    local id = service:with(key):create(task)
    service = service:restart { args = {} }
    assert_refused(400, "no hook called own", service:submit(task))
    assert.are.equal(id, service:with(key):create(task))
  end)

  it("refuses what is not a request for a route", function()
    local url = service.url .. "/submit-vote"
    assert_refused(400, "line 1", support.http.request("POST", url, { body = "{" }))
    assert_refused(400, "Content-Type",
      service:with { ["Content-Type"] = "text/plain" }:vote("t", "a"))
    assert_refused(405, "POST", service:get "/submit-vote")
    assert_refused(404, "no such route", service:get "/submit-votes")
    assert_refused(400, "Error fetching status: Task not found.", service:get "/get-status/x%FF")
    assert_refused(400, "Error fetching report: Task not found.", service:get "/get-report/x")
    assert_refused(400, "Incomplete task data found.", service:get "/get-full-task-bundle/x")
  end)
end)
