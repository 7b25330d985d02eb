local support = require "spec.support"

local json = support.json

local PRELUDE = [[
  local caucus, json, voting = require "caucus", require "caucus.json", require "voting"
  local function show(...) print(json.encode { ... }) end
  local function repeated(count, ballot)
    local ballots = {}
    for i = 1, count do ballots[i] = ballot end
    return ballots
  end
  local LONG = {}
  for i = 1, 20 do LONG[i] = "o" .. i end
]]

local function start(source, args)
  return support.start_agent(PRELUDE .. source, { args = args })
end

local function shown(body)
  local agent = start("function on_start() " .. body .. " end")
  return json.decode(agent:wait_for_lines(1)[1])
end

describe("voting.tally", function()
  it("takes ids, lists, vote_data and stored votes together", function()
    local result = shown [[show(voting.tally("borda", {
      "a", { "b", { "a", "c" } }, { ranking = { "c", "b" } },
      { submitter_subject_id = "p", vote_data = { selected_option = "b" }, qualified = true },
      { submitter_subject_id = "q", vote_data = { selected_option = "a" }, qualified = false },
    }, { weights = { p = 3, [1] = 2 } }))]][1]
    assert.are.same({ "b" }, result.winners)
    assert.are.same({ a = -2, b = 6, c = -4 }, result.tally)
    assert.are.equal(7, result.total)
  end)

  it("adds decimals exactly, and gives a ballot no say in its weight", function()
    assert.are.same({ { "a", "b" }, { "a", "b" }, {} }, shown [[show(
      voting.tally("score", { { scores = { a = .1, b = .3 } }, { scores = { a = .2 } } }).winners,
      voting.tally("approval", { { approved = { "a" }, weight = 9 }, { "b" } }).winners,
      voting.tally("schulze", {}, { options = { "a" } }).winners)]])
  end)

  it("agrees with the command on random ballots, spoiled ones too", function()
    math.randomseed(5)
    local function id() return ({ "a", "b", "c", "d", "a", "b", "c", "z", 7 })[math.random(9)] end
    local makers = {
      id,
      function() return { id(), { id(), id() } } end,
      function() return { ranking = { id(), id() }, selected_option = id() } end,
      function() return { approved = { id(), id() }, ranking = json.null } end,
      function() return { scores = { [tostring(id())] = math.random(9) / 10, d = 1 } } end,
      function() return { scores = { id() }, ranking = { a = 1 }, approved = id() } end,
      function() return { scores = json.array(), ranking = {}, approved = {} } end,
    }
    local votes = {}
    for i = 1, 200 do
      votes[i] = { vote_data = makers[math.random(#makers)]() }
    end
    local options = { a = 1, b = 1, c = 1, d = 1 }
    local report = json.encode { votes = votes, subject_spec = { voting_options_map = options } }
    for _, rule in ipairs { "plurality", "approval", "score", "ranked-pairs", "stv" } do
      local done = support.run({ "tally", "-", "--rule", rule, "--json" }, { stdin = report })
      local expected = json.decode(done.stdout)
      expected.labels = nil
      assert.are.same(expected, shown(([[
        local report = json.decode(%q)
        show(voting.tally(%q, report.votes,
          { options = report.subject_spec.voting_options_map, skip_spoiled = true }))
      ]]):format(report, rule))[1])
    end
  end)

  it("raises for a mistake, and names it", function()
    local cases = {
      { '"bord", {}', "did you mean 'borda'" },
      { '"borda", { a = 1 }', "list of ballots expected" },
      { '"borda", { "a", { "a", "a" } }', "ballot 2: option 'a' appears twice" },
      { '"borda", { "z" }, { options = { "a" } }', "ballot 1: 'z' is not an option" },
      { '"score", { { scores = { a = 0/0 } } }', "the score of 'a' must be a number" },
      { '"borda", { "a" }, { weights = { -1 } }', "its weight must be a number, zero or more" },
      { '"borda", { "a", "a" }, { weights = { 1e12, 1 } }', "the weights add up to more than" },
      { '"stv", {}, { seats = 1.5 }', "seats must be a whole number" },
      { '"stv", {}, { seat = 2 }', "did you mean 'seats'" },
    }
    local calls = {}
    for i, case in ipairs(cases) do
      calls[i] = ("(select(2, pcall(voting.tally, %s)))"):format(case[1])
    end
    local messages = shown("show(" .. table.concat(calls, ",") .. ")")
    for i, case in ipairs(cases) do
      assert.truthy(messages[i]:find(case[2], 1, true), messages[i])
    end
  end)

  it("counts in place where a script cannot wait", function()
    local agent = start [[
      local function winner() return voting.tally("schulze", repeated(2000, LONG)).winners[1] end
      local at_top = winner()
      function on_start()
        local in_sort
        table.sort({ 1, 2 }, function() in_sort = winner() end)
        show(at_top, in_sort, coroutine.wrap(winner)())
      end
    ]]
    assert.are.same({ "o1", "o1", "o1" }, json.decode(agent:wait_for_lines(1)[1]))
  end)

  it("lets other calls run during a large count, which spends no CPU limit #threads", function()
    local agent = start([[
      function on_start()
        local ballots, turns = repeated(300000, LONG), 0
        caucus.every(0.001, function() turns = turns + 1 end)
        show(voting.tally("schulze", ballots).margins.o1.o20, turns > 1)
      end
    ]], { "--cpu-limit", support.sanitized and "1" or "0.1" })
    assert.are.same({ 300000, true }, json.decode(agent:wait_for_lines(1)[1]))
  end)

  it("stops cleanly in the middle of counts #threads", function()
    local agent = start [[
      function on_start()
        for _, size in ipairs { 900, 100000 } do
          local ballots = repeated(size, LONG)
          caucus.spawn(function() while true do voting.tally("stv", ballots) end end)
        end
        caucus.sleep(0.02)
        print "counting"
      end
    ]]
    agent:wait_for_output "counting"
    assert.are.equal(0, agent:stop())
  end)
end)
