local common = require "spec.service.common"
local support = require "spec.support"

local TASKS = "social_task_core_data"

describe("generic-query", function()
  local service, ids

  before_each(function()
    service = common.serve()
    ids = {
      open = service:create(common.task { goal = { name = "open", rank = 1 } }),
      done = service:create(common.task {
        goal = { name = "done", rank = 2.5 }, org_ids = { "z" },
      }),
      late = service:create(common.task {
        goal = { name = "late" }, scheduled_time = "2999-01-01T00:00:00",
        topics = { { k = "it's" } },
      }),
    }
    service:cast(ids.done, { "z", "b" })
    service:cast(ids.open, { "a", "b" })
    service:report(ids.done)
  end)

  it("lists only a few fields of each task for a client that prefers that", function()
    local brief = service:with { Prefer = "return=minimal" }
    for _, filter in ipairs {
      { status = "complete" }, { org_ids = "z" },
      { ["report_json.votes.submitter_subject_id"] = "z" },
    } do
      local whole = service:query(TASKS, filter)[1]
      assert.are.equal("z", whole.report_json.votes[1].submitter_subject_id)
      assert.are.same({ {
        social_task_id = ids.done, status = "complete", creation_time = whole.creation_time,
        created_by_subject_id = "creator",
      } }, brief:query(TASKS, filter))
    end
    assert.are.same(service:query("votes", {}), brief:query("votes", {}))
  end)

  it("finds tasks as MongoDB would", function()
    for _, case in ipairs {
      { "done late open", {} },
      { "open", { status = "started" } },
      { "", { status = "it's" } },
      { "late open", { org_ids = "a" } },
      { "done", { org_ids = { "z" } } },
      { "done late", { social_task_id = { ["$in"] = { ids.done, ids.late, 7 } } } },
      { "open", { status = { ["$nin"] = { "complete", "scheduled" } } } },
      { "done", { org_ids = { ["$ne"] = "a" } } },
      { "late", { started_at = { ["$exists"] = false } } },
      { "late", { ["goal_data.rank"] = support.json.null } },
      { "open", { ["goal_data.rank"] = { ["$gte"] = 1.0, ["$lt"] = 2.5 } } },
      { "late", { ["social_tasks_topics.k"] = "it's" } },
      { "done", { ["org_ids.0"] = "z" } },
      { "done", { ["report_json.evaluated_at"] = { ["$gt"] = "2000" } } },
      { "done", { ["report_json.votes.submitter_subject_id"] = "z" } },
      { "done late",
        { ["$or"] = { { scheduled_time = { ["$gte"] = "2999" } }, { org_ids = "z" } } } },
      { "open", { ["$and"] = { { org_ids = "a" }, { status = { ["$ne"] = "scheduled" } } } } },
    } do
      local names = common.pluck(common.pluck(service:query(TASKS, case[2]), "goal_data"), "name")
      table.sort(names)
      assert.are.equal(case[1], table.concat(names, " "), support.json.encode(case[2]))
    end
  end)

  it("serves each collection in its stored form", function()
    local bundle = service:bundle(ids.done)
    for collection, documents in pairs {
      [TASKS] = { bundle.task }, votes = bundle.votes,
      social_choice_subject_spec = { bundle.subject_spec },
      social_choice_evaluation_input = { bundle.evaluation_input },
    } do
      assert.are.same(documents, service:query(collection, { social_task_id = ids.done }))
    end
    assert.are.equal(2, #service:query("votes", { ["vote_data.selected_option"] = "b" }))
  end)

  it("takes a filter as deep and as wide as its limits allow", function()
    local deep, wide = { status = "started" }, {}
    for i = 1, 100 do
      wide[i] = { status = "started" }
    end
    for _ = 1, 8 do
      deep = { status = { ["$gt"] = "" }, ["$or"] = { { status = "none" }, deep } }
    end
    assert.are.equal(1, #service:query(TASKS, deep))
    assert.are.equal(1, #service:query(TASKS, { ["$or"] = wide }))
    common.assert_refused(400, "at most 8",
      service:post("/generic-query/votes", { ["$or"] = { deep } }))
  end)

  it("finds each kind of value in a list of all kinds", function()
    local json = support.json
    local own = common.serve()
    local values = { "b", 2, true, "a\0b", { k = 1 }, -1.5, json.null, (1 << 60) + 1, "a", 1 << 60 }
    local id = own:create(common.public(99))
    for i, value in ipairs(values) do
      own:cast(id, { "v" .. i, { x = value } })
    end
    for left_out in ipairs(values) do
      local list = { table.unpack(values) }
      table.remove(list, left_out)
      local found = own:query("votes", { ["vote_data.x"] = { ["$nin"] = list } })
      assert.are.same({ "v" .. left_out }, common.pluck(found, "submitter_subject_id"))
    end
  end)

  it("refuses by name what it does not know", function()
    for words, filter in pairs {
      ["Unsupported operator: $regex"] = { status = { ["$regex"] = "s" } },
      ["Unsupported operator: $where"] = { ["$or"] = { { ["$where"] = "true" } } },
      ["$in needs a list"] = { status = { ["$in"] = "started" } },
      ["must be an object"] = support.json.array(),
    } do
      common.assert_refused(400, words, service:post("/generic-query/votes", filter))
    end
    common.assert_refused(400, "Error during query: Unsupported collection: users",
      service:post("/generic-query/users", {}))
  end)
end)
