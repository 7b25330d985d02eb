local common = require "spec.service.common"
local support = require "spec.support"

local assert_refused, pluck = common.assert_refused, common.pluck

describe("voting #threads", function()
  local service
  before_each(function() service = common.serve() end)

  it("ends a private task with its last vote, and reports in upstream's shape", function()
    local id = service:create(common.task { goal = { job = 1 }, voting_metadata = { b = "fast" } })
    assert.are.same({ status = "accepted", qualified = true }, service:vote(id, "a", "b").json)
    service:cast(id, { "b", "b", "c", "a" })

    local report, bundle = service:report(id), service:bundle(id)
    local payload = { coordinator = "b", goal = { job = 1 }, metadata = "fast" }
    assert.are.same({ "b" }, report.winners)
    assert.are.same(payload, report.post_award_payload)
    assert.are.same({
      choice_evaluation_dsl = { winners = { "b" }, tally = { a = 1, b = 2, c = 0 } },
      post_awarding_dsl = payload,
    }, report.dsl_outputs)
    assert.are.same({ "a", "b", "c" }, pluck(report.votes, "submitter_subject_id"))
    assert.is_true(report.votes[1].submission_time >= report.task.started_at)
    assert.is_true(report.evaluated_at >= report.votes[3].submission_time)
    assert.are.same({ id, "started" }, { report.task.social_task_id, report.task.status })
    assert.are.same(bundle.evaluation_input, report.evaluation_spec)
    assert.are.same(report, bundle.task.report_json)
  end)

  it("breaks a tie if the task has a tie-breaker", function()
    local broken, tied = service:create(), service:create(common.task { tie_breaker = {} })
    service:cast(broken, { "a", "c", "b", "a", "c", "b" })
    service:cast(tied, { "a", "c", "b", "a", "c", "b" })
    assert.are.same({ "c" }, service:report(broken).winners)
    assert.are.same({ "a", "b", "c" }, service:report(tied).winners)
  end)

  it("refuses in upstream's words and order", function()
    local id = service:create(common.task { org_ids = { "a" } })
    local later = service:create(common.task { scheduled_time = "2999-01-01T00:00:00" })
    assert_refused(400, "Vote rejected: Invalid social_task_id.", service:vote("task_0", "a"))
    assert_refused(400, common.NOT_ACTIVE, service:vote(later, "stranger"))
    assert_refused(400, "You are not authorized to vote in this private", service:vote(id, "b"))
    service:cast(id, { "a", "a" })
    service:report(id)
    assert_refused(400, common.DUPLICATE, service:vote(id, "a"))
    assert_refused(400, common.NOT_ACTIVE, service:vote(id, "b"))
  end)

  it("names what is wrong with a malformed vote, which spends nothing", function()
    local id = service:create()
    for key, value in pairs { vote_data = "a", submitter_subject_id = "", weight = 2 } do
      local vote = support.merge(common.vote(id, "a"), { [key] = value })
      assert_refused(400, key, service:post("/submit-vote", vote))
    end
    local deep = { selected_option = "a" }
    for _ = 1, 100 do
      deep = { selected_option = "a", more = deep }
    end
    assert_refused(400, "vote_data is nested deeper", service:vote(id, "a", deep))
    service:cast(id, { "a", "a" })
  end)

  it("stores a disqualified vote without counting it", function()
    local id = service:create(common.public(1))
    local answer = service:vote(id, "x", "nobody").json
    assert.is_false(answer.qualified)
    assert.truthy(answer.reason:find "not one of the task's options")
    assert_refused(400, common.DUPLICATE, service:vote(id, "x"))
    service:cast(id, { "y", "b" })
    assert.are.same({ "y" }, pluck(service:report(id).votes, "submitter_subject_id"))
    assert.are.same({ false, true }, pluck(service:bundle(id).votes, "qualified"))
  end)

  it("warns when a disqualified vote leaves a task no way to end", function()
    local id = service:create()
    service:cast(id, { "a", "nobody" })
    service.process:wait_for_log(id, "can never complete")
  end)

  it("takes exactly the votes that it needs from a crowd, and counts once", function()
    local id, voters = service:create(common.public(7)), {}
    for i = 1, 40 do
      voters[i] = "voter-" .. i
    end
    assert.are.same({ accepted = 7, [common.NOT_ACTIVE] = 33 }, service:vote_together(id, voters))
    assert.are.equal(7, #service:report(id).votes)
    assert.are.equal(7, #service:bundle(id).votes)
    service.process:stop()
    assert.are.equal(1, #service.process:log(id, "is complete"))
  end)

  it("takes one of a voter's simultaneous votes", function()
    local id = service:create()
    assert.are.same({ accepted = 1, [common.DUPLICATE] = 5 },
      service:vote_together(id, { "a", "a", "a", "a", "a", "a" }))
    assert.are.equal(1, #service:bundle(id).votes)
  end)

  it("counts at the deadline, or says that the quorum was missed", function()
    local function open(quorum)
      local id = service:create(common.task { properties = { deadline = 2, quorum = quorum } })
      if quorum then service:cast(id, { "a", "b" }) end
      return id
    end
    local met, missed, empty = open(1), open(2), open()
    assert.are.same({ "b" }, service:report(met).winners)
    local report = service:report(missed)
    assert.are.equal("array", support.json.type(report.winners))
    assert.are.same({ {}, {} }, { report.winners, report.post_award_payload })
    assert.truthy(report.reason:find "quorum was missed: 1 of the 2")
    assert.are.equal("No qualified vote was cast.", service:report(empty).reason)
    assert_refused(400, common.NOT_ACTIVE, service:vote(met, "b"))
  end)

  it("counts at the quorum if there is no deadline", function()
    local id = service:create(common.task { properties = { quorum = 2 } })
    service:cast(id, { "a", "c", "b", "c" })
    assert.are.same({ "c" }, service:report(id).winners)
  end)

  it("waits for no deadline once every voter has been heard", function()
    local id = service:create(common.task { properties = { deadline = 3600, quorum = 1 } })
    service:cast(id, { "a", "c", "b", "c", "c", "nobody" })
    assert.are.equal(2, #service:report(id).votes)
  end)

  it("remembers the voters of a task that has left memory", function()
    local first = service:create()
    service:cast(first, { "a", "b", "b", "b" })
    for _ = 1, 1100 do
      service:status(service:create())
    end
    assert_refused(400, common.DUPLICATE, service:vote(first, "a"))
    service:cast(first, { "c", "a" })
    assert.are.same({ "b" }, service:report(first).winners)
  end)
end)
