local common = require "spec.service.common"

local hook, null = common.hook, require("spec.support").json.null

local function under(rule, changes)
  changes.voting_pqt = changes.voting_pqt or hook(rule)
  changes.evaluation = changes.evaluation or hook(rule)
  return changes
end

local function ranking(...)
  return { ranking = { ... } }
end

describe("the stock rules", function()
  local service
  before_each(function() service = common.serve() end)

  local function elect(changes, choices)
    local id = service:create(common.public(#choices // 2, changes))
    service:cast(id, choices)
    return service:report(id)
  end

  it("each count, with weights from the task's properties", function()
    local function ballot(first, second)
      return { ranking = { first, second }, approved = { first }, scores = { [first] = 5 } }
    end
    for rule in ([[plurality approval score borda instant-runoff copeland minimax schulze
                   ranked-pairs stv]]):gmatch "%S+" do
      local report = elect(under(rule, { properties = { weights = { r = 2.5 } } }),
        { "p", ballot("a", "b"), "q", ballot("a", "b"), "r", ballot("b", "a") })
      assert.are.same({ "b" }, report.winners, rule)
      assert.are.equal(rule, report.dsl_outputs.choice_evaluation_dsl.rule)
    end
    local report = elect({ properties = { weights = { r = 3 } } }, { "p", "a", "q", "a", "r", "b" })
    assert.are.same({ "b" }, report.winners)
  end)

  it("get every vote of a long list, in order, at each step", function()
    service = common.serve_rules { voters = [[
      local function voters(_, votes)
        local ids = {}
        for i, vote in ipairs(votes) do ids[i] = vote.submitter_subject_id end
        return { winners = { "a", "b" }, ids = ids }
      end
      return { count = voters, break_tie = voters, award = voters }
    ]] }
    local choices, ids, own = {}, {}, hook "voters"
    for i = 1, 20 do
      ids[i] = "v" .. i
      table.move({ ids[i], { selected_option = "a", note = ("x"):rep(9000) } }, 1, 2, 2 * i - 1,
        choices)
    end
    local outputs =
      elect({ evaluation = own, tie_breaker = own, post_award = own }, choices).dsl_outputs
    for _, step in ipairs { "choice_evaluation_dsl", "tie_breaker_dsl", "post_awarding_dsl" } do
      assert.are.same(ids, outputs[step].ids)
    end
  end)

  it("disqualify a ballot that they cannot read", function()
    local ranked = service:create(common.public(5, under("schulze", {})))
    assert.is_false(service:vote(ranked, "p", ranking("a", "a")).json.qualified)
    assert.is_false(service:vote(ranked, "q", ranking("a", "z")).json.qualified)
    assert.is_true(service:vote(ranked, "r", ranking({ "a", "b" }, "c")).json.qualified)
    assert.is_false(service:vote(ranked, "s", {}).json.qualified)
    assert.is_false(service:vote(ranked, "t", { vote_data = ranking "a" }).json.qualified)
    local scored = service:create(common.public(5, under("score", {
      evaluation = hook("score", { max_score = 5 }),
    })))
    assert.is_false(service:vote(scored, "p", { scores = { a = 6 } }).json.qualified)
    assert.is_false(service:vote(scored, "q", "a").json.qualified)
    assert.is_true(service:vote(scored, "r", { scores = { a = 5 } }).json.qualified)
  end)

  it("refuse a task that they could never count", function()
    for words, properties in pairs {
      ["use stv for 2 seats"] = { seats = 2 },
      ["weights must map voters"] = { weights = { 1, 2 } },
      ["weights.p: its weight must be a number"] = { weights = { p = "2" } },
    } do
      for _, rule in ipairs { "borda", "plurality-count" } do
        local task = common.task { evaluation = hook(rule), properties = properties }
        common.assert_refused(400, words, service:submit(task))
      end
    end
  end)

  it("refuse a setting on which a check or a tie-breaker would fail", function()
    for _, case in ipairs {
      { "evaluation: parameters must be", { evaluation = hook("borda", 5) } },
      { "voting_pqt: min_score", under("score", { properties = { max_score = "5" } }) },
      { "voting_pqt: min_score", { voting_pqt = hook("score", { min_score = 101 }) } },
      { "tie_breaker: seed must be", { tie_breaker = hook("lot", { seed = { 1 } }) } },
      { "tie_breaker: seats and weights", { tie_breaker = hook("lot", { seats = 2 }) } },
    } do
      common.assert_refused(400, case[1], service:submit(common.task(case[2])))
    end
  end)

  it("do not deal out a list of weights for a hook that borrows their count", function()
    service = common.serve_rules { own = 'return require "rules.borda"' }
    local id = service:create(common.public(1, under("own", { properties = { weights = { 2 } } })))
    service:cast(id, { "p", "a" })
    service.process:wait_for_log "weights must map voters"
    assert.are.equal("started", service:status(id))
  end)

  it("take null for a setting or a ballot's field as unset", function()
    for _, rule in ipairs { "plurality-count", "borda" } do
      local evaluation = hook(rule, null)
      evaluation.workflow_id = null
      local properties = { weights = null, seats = null }
      local report = elect({ evaluation = evaluation, properties = properties },
        { "p", { selected_option = null, ranking = { "b" } }, "q", "a" })
      assert.are.same({ "b" }, report.winners)
    end
  end)

  it("finish when a looser check lets a spoiled ballot through", function()
    local report = elect({ evaluation = hook "borda" }, { "p", ranking("a", "a"), "q", "b" })
    assert.are.same({ "b" }, report.winners)
    assert.are.equal(1, report.dsl_outputs.choice_evaluation_dsl.spoiled[1].ballot)
  end)

  it("break only the tie for the last seat", function()
    local changes = under("stv", { evaluation = hook("stv", { seats = 2 }) })
    local report = elect(changes, { "p", "c", "q", "b", "r", "a", "s", "a" })
    assert.are.same({ "b", "c" }, report.dsl_outputs.choice_evaluation_dsl.tied)
    assert.are.same({ "a", "c" }, report.winners)
  end)

  it("see no tie when the winners just fill the seats in the count's parameters", function()
    service = common.serve_rules {
      first = "function break_tie(_, _, tied) return { winner = tied[1] } end",
    }
    local changes = { evaluation = hook("stv", { seats = 2 }), tie_breaker = hook "first" }
    assert.are.same({ "a", "b" }, elect(changes, { "p", "a", "q", "b" }).winners)
  end)

  it("break a tie of scores for the earliest favourite", function()
    local report = elect(under("score", {}),
      { "p", { scores = { a = 1, b = 2 } }, "q", { scores = { a = 2, b = 1 } } })
    assert.are.same({ "b" }, report.winners)
  end)

  it("draw a lot that depends on the seed alone", function()
    local drawn = {}
    for seed = 1, 12 do
      local changes = { tie_breaker = hook("lot", { seed = seed }) }
      local winners = elect(changes, { "p", "a", "q", "b" }).winners
      assert.are.equal(1, #winners)
      assert.are.same(winners, elect(changes, { "p", "b", "q", "a" }).winners)
      drawn[winners[1]] = true
    end
    assert.are.same({ a = true, b = true }, drawn)
  end)
end)
