local common = require "spec.service.common"
local forms = require "spec.support.upstream_forms"
local support = require "spec.support"

-- Keeps 16 connections voting, and notes each voter that is acknowledged.
local function crowd(service, task_id, prefix, acknowledged)
  local sent = 0
  for _ = 1, 16 do
    local booth, voter
    local function vote()
      sent = sent + 1
      voter = prefix .. sent
      booth.vote(task_id, voter)
    end
    booth = service:booth(function(response)
      if response.status == 200 then table.insert(acknowledged, voter) end
      vote()
    end)
    vote()
  end
end

local function assert_stored_once(service, task_id, voters)
  local stored = {}
  for _, vote in ipairs(service:bundle(task_id).votes) do
    assert.is_nil(stored[vote.submitter_subject_id])
    stored[vote.submitter_subject_id] = true
  end
  for _, voter in ipairs(voters) do
    assert(stored[voter], "the vote of " .. voter .. " was lost")
  end
end

describe("the service's storage #threads", function()
  it("loses no acknowledged vote to kills and stops under load", function()
    math.randomseed(5)
    local service, acknowledged = common.serve(), {}
    local id = service:create(common.public(1000000))
    for round = 1, 6 do
      local enough = #acknowledged + math.random(50, 400)
      crowd(service, id, round .. "-", acknowledged)
      support.eventually(function() return #acknowledged >= enough end, "votes")
      if round % 3 == 0 then assert.are.equal(0, service.process:stop()) end
      service = service:restart()
    end
    assert_stored_once(service, id, acknowledged)
  end)

  it("knows who has voted in a large task after a kill, and counts it", function()
    local service, acknowledged = common.serve(), {}
    local id = service:create(common.public(1000000, { properties = { quorum = 1500 } }))
    crowd(service, id, "early-", acknowledged)
    support.eventually(function() return #acknowledged > 1100 end, "votes")
    service = service:restart()
    local voters = { acknowledged[1], acknowledged[1100], "new", "new" }
    assert.are.same({ accepted = 1, [common.DUPLICATE] = 3 }, service:vote_together(id, voters))
    for i = #service:bundle(id).votes + 1, 1500 do
      service:cast(id, { "late-" .. i, "a" })
    end
    service = service:restart()
    assert.are.equal(1500, #service:report(id).votes)
    service = service:restart()
    assert.are.same({ [common.DUPLICATE] = 1, [common.NOT_ACTIVE] = 1 },
      service:vote_together(id, { "new", "too late" }))
  end)

  it("takes up schedules, deadlines and half-done counts after a kill", function()
    local service = common.serve_rules {
      stuck = [[function count() print "counting" require("caucus").sleep(600) end]],
    }
    local counted = service:create(common.public(1, { evaluation = common.hook "stuck" }))
    service:cast(counted, { "x", "b" })
    service.process:wait_for_output "counting"
    local timed = service:create(common.task { properties = { deadline = 2 } })
    service:cast(timed, { "a", "c" })
    local scheduled = service:create(common.task { scheduled_time = forms.time(2) })

    service = service:restart {
      files = { ["rules/stuck.lua"] = [[return require "rules.plurality-count"]] },
    }
    assert.are.same({ "b" }, service:report(counted).winners)
    assert.are.same({ "c" }, service:report(timed).winners)
    service:wait_for_status(scheduled, "started")
  end)

  it("refuses votes while the disk is full, and takes them again when there is room", function()
    local service = common.serve()
    local id = service:create()
    local function limit_files(bytes)
      support.output_of { "prlimit", "--pid", service.process.pid, "--fsize=" .. bytes .. ":" }
    end
    service:cast(id, { "a", "b" })
    limit_files(4096)
    common.assert_refused(503, "storage failed", service:vote(id, "b"))
    common.assert_refused(503, "storage failed", service:submit(common.task()))
    service.process:wait_for_log("storage failed", "service.db")
    assert.are.equal(1, #service:bundle(id).votes)

    limit_files "unlimited"
    service:cast(id, { "b", "b", "c", "c" })
    assert.are.equal(3, #service:report(id).votes)
  end)

  it("belongs to one service at a time", function()
    local first = common.serve()
    local second = support.run({ "serve", "--listen", "0" }, { folder = first.folder })
    assert.are.equal(2, second.status)
    second:wait_for_log "already running with the state folder"
  end)

  it("is refused by name, and left alone, if it is damaged or newer", function()
    local service = common.serve()
    local folder = service.folder
    local function assert_refused(words)
      local before = folder:read "state/service.db"
      local run = support.run({ "serve", "--listen", "0" }, { folder = folder })
      assert.are.equal(1, run.status)
      run:wait_for_log("service.db", words)
      assert.is_true(before == folder:read "state/service.db")
    end
    service.process:stop()
    support.output_of { "sqlite3", folder:path "state/service.db", "PRAGMA user_version = 99" }
    assert_refused "newer"
    folder:write("state/service.db", ("not a database"):rep(500))
    assert_refused "left as it is"
  end)

  it("is not on disk with --throwaway-state", function()
    local service = common.serve { args = { "--throwaway-state" } }
    local id = service:create(common.public(1))
    service:cast(id, { "x", "c" })
    assert.are.same({ "c" }, service:report(id).winners)
    assert.are.same({}, service.folder:list())
  end)
end)

describe("a complete task", function()
  local service, done, open

  before_each(function()
    service = common.serve()
    done, open = service:create(common.public(1)), service:create()
    service:cast(open, { "a", "b" })
    service:cast(done, { "a", "b" })
    service:report(done)
  end)

  it("still knows its voters after a restart", function()
    service = service:restart()
    assert.are.equal(1, #service:report(done).votes)
    assert.are.equal(common.DUPLICATE, service:vote(done, "a").json.error)
    assert.are.equal(common.NOT_ACTIVE, service:vote(done, "b").json.error)
  end)

  it("is deleted with its votes only once it is older than --keep", function()
    service = service:restart { args = { "--keep", "3600" } }
    local later = service:create(common.public(1))
    assert.are.equal("complete", service:status(done))

    service = service:restart { args = { "--keep", "0.05" } }
    service:cast(later, { "a", "b" })
    for _, id in ipairs { done, later } do
      service.process:wait_for_log(id .. " is deleted")
      common.assert_refused(400, "Task not found", service:get("/get-status/" .. id))
    end
    assert.are.same({ open }, common.pluck(service:query("votes", {}), "social_task_id"))
    assert.are.equal("started", service:status(open))
  end)
end)
