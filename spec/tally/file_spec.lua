local support = require "spec.support"

local json = support.json

local HEADER = [[
# DATA TYPE: toi
# NUMBER ALTERNATIVES: 3
# NUMBER VOTERS: 9
# ALTERNATIVE NAME 1: Tea
# ALTERNATIVE NAME 2: Coffee
# ALTERNATIVE NAME 10: Water
]]
local DRINKS = HEADER .. "4: 1,{2,10}\n3: 2,10\n2: 10,2,1\n"

local function run(text, rule, ...)
  return support.run({ "tally", "ballots", "--rule", rule, ... }, { files = { ballots = text } })
end

local function count(text, rule, ...)
  local done = run(text, rule, "--json", ...)
  assert.are.equal(0, done.status, done.stderr)
  return json.decode(done.stdout)
end

describe("caucus tally", function()
  it("explains a runoff by its rounds", function()
    local result = count(DRINKS, "instant-runoff")
    assert.are.same({ "2" }, result.winners)
    assert.are.same({
      { tally = { ["1"] = 4, ["2"] = 3, ["10"] = 2 }, eliminated = { "10" } },
      { tally = { ["1"] = 4, ["2"] = 5 }, elected = { "2" } },
    }, result.rounds)
    local shown = run(DRINKS, "instant-runoff")
    assert.are.equal(1, #shown:output "Round 2: 1 has 4, 2 has 5; elected 2")
    assert.are.equal(1, #shown:output "Winner: 2 (Coffee)")
  end)

  it("reads a file however it was saved, and from stdin", function()
    local clean = count(DRINKS, "schulze")
    assert.are.same({ ["1"] = 1, ["10"] = 1 }, clean.margins["2"])
    for _, text in ipairs {
      "\u{FEFF}" .. DRINKS:gsub("\n", "\r\n"),
      (DRINKS:gsub("\n", "\r")),
      (DRINKS:gsub(" ", "\u{A0}")),
      (DRINKS:gsub("\n", " \n\n\t"):gsub("[,:{}]", " %0 ")),
      (DRINKS:gsub("%u%u+", string.lower):gsub("\n$", "")),
    } do
      assert.are.same(clean, count(text, "schulze"))
    end
    local piped = support.run({ "tally", "-", "--rule", "schulze", "--json" }, { stdin = DRINKS })
    assert.are.same(clean, json.decode(piped.stdout))
  end)

  it("approves the first category of a cat file", function()
    local result = count("# DATA TYPE: cat\n2: {1,2},3\n1: 2,{1,3}\n1: {},{1,2,3}\n", "approval")
    assert.are.same({ ["1"] = 2, ["2"] = 3, ["3"] = 0 }, result.tally)
  end)

  it("uses a report's options and weights, and skips votes that cannot count", function()
    local function vote(voter, data, qualified)
      return { submitter_subject_id = voter, vote_data = data, qualified = qualified }
    end
    local result = count(json.encode {
      task = { social_task_properties = { weights = { p = 0.1, q = 0.2, r = 0.3 } } },
      subject_spec = { voting_options_map = { a = "A", b = "B", c = "C" } },
      votes = {
        vote("p", { scores = { a = 1 } }), vote("q", { scores = { a = 1 } }),
        vote("s", { scores = { c = 9 } }, false), vote("t", { scores = { c = 9, z = 1 } }),
        vote("r", { scores = { b = 1 } }),
      },
    }, "score")
    assert.are.same({ "a", "b" }, result.winners)
    assert.are.same({ a = 0.3, b = 0.3, c = 0 }, result.tally)
    assert.are.same({ { ballot = 4, reason = "'z' is not an option" } }, result.spoiled)
  end)

  it("keeps a name from driving the terminal", function()
    assert.is_nil(run("# ALTERNATIVE NAME 1: \27[2J\n1: 1\n", "borda").stdout:find "\27")
  end)

  for _, case in ipairs {
    { HEADER .. "9: 1,4\n", "line 7: '4' is not an option" },
    { HEADER .. "9: 1,{2,1}\n", "line 7: option '1' appears twice" },
    { HEADER .. "\n9: 1,{2\n", "line 8: expected ',' or '}'" },
    { HEADER .. "9 1,2\n", "line 7: expected ':'" },
    { HEADER .. "-9: 1\n", "line 7: expected a number of voters" },
    { HEADER .. "8: 1\n", "NUMBER VOTERS is 9, but the lines add up to 8" },
    { ("9"):rep(30) .. ": 1\n", "too large" },
    { "", "it is empty" },
    { "1\0:\0", "UTF-16" },
    { "{}", "no list of votes" },
    { '["a", {"ranking": "a"}]', "ballot 2: ranking must be a list" },
    { '[["a", ["b", ["c"]]]]', "ballot 1: an option id must be a string" },
    { '["tea", "TEA "]', "'tea' and 'TEA ' differ only in" },
    { '["th\u{E9}", "the\u{301}"]', "spell each option in one way" },
    { DRINKS, "which score cannot count", "score" },
    { DRINKS, "did you mean 'schulze'", "shulze" },
    { DRINKS, "use stv for 2 seats", "borda", "--seats=2" },
  } do
    it("refuses with: " .. case[2], function()
      local done = run(case[1], case[3] or "borda", table.unpack(case, 4))
      assert.are.same({ 2, "" }, { done.status, done.stdout })
      assert.truthy(done.stderr:find(case[2], 1, true), done.stderr)
    end)
  end
end)

describe("real elections", function()
  local FOLDER = (os.getenv "CAUCUS_BALLOTS" or "../shared/fixtures/ballots") .. "/"
  local RULES =
    { "plurality", "borda", "instant-runoff", "copeland", "minimax", "schulze", "ranked-pairs" }
  -- Computed with pref_voting 1.18.1.
  local WINNERS = {
    ["stablevoting/sv_poll_5.soc"] = "6 2 2 2 2 2 2",
    ["stablevoting/sv_poll_239.soc"] = "2 2 0,2 0,2 0,2 0,2 0,2",
    ["stablevoting/sv_poll_1.soi"] = "2 2 4 0,2,4 4 4 4",
    ["stablevoting/sv_poll_359.toc"] = "0 3 0 0 0 0 0",
    ["stablevoting/sv_poll_90.toi"] = "0 2 0 2 2 2 2",
    ["preflib/00005-00000002.toi"] = "5 2 1 2 2 2 2",
    ["preflib/00002-00000005.soi"] = "4 4 4 4 4 4 4",
    ["preflib/00008-00000001.soi"] = "7 3 3 3 3 3 3",
  }

  local function read(name)
    local file <close> = io.open(FOLDER .. name)
    return file and file:read "a"
  end

  if not read "README.md" then
    pending("the ballot files are not in " .. FOLDER)
    return
  end

  for name, expected in pairs(WINNERS) do
    it("have their known winners: " .. name, function()
      local found = {}
      for i, rule in ipairs(RULES) do
        found[i] = table.concat(count(read(name), rule).winners, ",")
      end
      assert.are.equal(expected, table.concat(found, " "))
    end)
  end

  it("fill Anderston's four seats", function()
    local result = count(read "preflib/00008-00000001.soi", "stv", "--seats=4")
    assert.are.same({ "1", "3", "7", "8" }, result.winners)
  end)

  it("end Burlington's runoff at 4,313 to 4,060", function()
    local rounds = count(read "preflib/00005-00000002.toi", "instant-runoff").rounds
    assert.are.same({ ["1"] = 4313, ["5"] = 4060 }, rounds[#rounds].tally)
  end)
end)
