local cases = require "spec.runtime.pattern_cases"
local expect = require "spec.runtime.expect"
local script = require "spec.runtime.script"

describe("patterns and table functions", function()
  it("give the results and errors of stock Lua", function()
    local wanted = {}
    cases(1, 4000, expect.show, function(line) table.insert(wanted, line) end)
    local agent = script.run([[
      local lines = {}
      require "cases"(1, 4000, expect.show, function(line) lines[#lines + 1] = line end)
      print(table.concat(lines, "\n"))
    ]], { files = { ["agent/cases.lua"] = script.read "pattern_cases.lua" },
      args = { "--cpu-limit=100" } })
    local got = agent:output()
    for i, line in ipairs(wanted) do
      if line ~= got[i] then assert.are.equal(line, got[i]) end
    end
    assert.are.equal(#wanted + 1, #got)
  end)

  -- Quadratic work on a million bytes would pass the CPU limit a thousand times over.
  it("get through a million bytes that are made to cause backtracking", function()
    script.run([[
      local spaces, letters = (" "):rep(1e6), ("a"):rep(1e6)
      local text = "a" .. spaces .. "b"
      assert(("  " .. text .. "  "):match "^%s*(.-)%s*$" == text)
      assert(text:gsub("%s+$", "") == text)
      same(nil, spaces:match "^%s*(.*%S)")
      same(nil, text:match "(.-)%s*=%s*(.-)%s*;")
      same(nil, letters:find ".-.-.-.-.-b")
      same(nil, letters:find "a*a*a*b")
      same(nil, letters:match "(%w+)@(%w+)%.(%w+)")
      same(nil, letters:gmatch "([^\n]*)\n"())
      same(nil, letters:find(("a"):rep(1e5) .. "b", 1, true))
      same(nil, ("<"):rep(1e6):match "<(.-)>")
      same("{x}", (("{"):rep(1e6) .. "x}"):match "%b{}")
    ]], { args = { "--cpu-limit=10" } })
  end)
end)
