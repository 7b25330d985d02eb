local script = require "spec.runtime.script"
local support = require "spec.support"

local SLOW = { args = { "--cpu-limit=60" } }

describe("caucus.json", function()
  it("changes nothing on the way through", function()
    script.run [=[
      for _, text in ipairs { "[]", "{}", "[[],{}]", "null", "[null,false]", "1", "1.0", "-0.0",
        "0.1", "1e+100",
        "0.30000000000000004", "9223372036854775807", "-9223372036854775808", '"é\\u0000\\n\\""',
          '{"a":[],"b":null}' } do
        same(text, json.encode(json.decode(text)))
      end
      same({ 1, 1.0, "😀" }, json.decode '\239\187\191 [1, 1.0, "\\ud83d\\ude00"]\r\n')
      same('{"a":[],"b":{},"c":[1]}', json.encode { c = { 1 }, b = {}, a = json.array() })
    ]=]
  end)

  it("returns a failure for text that is not exact JSON", function()
    script.run [[
      for _, text in ipairs { "", "{", "[1,]", "NaN", "1 2", "0x10", '"\255"', '"\\ud800"',
        "9223372036854775808" } do
        fails("invalid JSON at line 1", "invalid", json.decode(text))
      end
      assert(json.decode(("["):rep(200) .. ("]"):rep(200)))
      fails("deeper than 200", "too_large", json.decode(("["):rep(201) .. ("]"):rep(201)))
      fails("deeper than 200", "too_large", json.decode(("["):rep(1e6)))
      raises("string expected", json.decode, 1)
    ]]
  end)

  it("raises, naming the place, for a value that is not data", function()
    script.run([[
      raises("value.a[2] is a function", json.encode, { a = { 1, print } })
      raises("value[1] is NaN or infinite", json.encode, { 0 / 0 })
      raises("value.a is not UTF-8", json.encode, { a = "\255" })
      raises("hole", json.encode, { [1] = 1, [1 << 40] = 1 })
      raises("mixes", json.encode, { 1, a = 2 })
      raises("neither a string nor a position", json.encode, { [0] = 1 })
      local cycle, wide = {}, ("x"):rep(1e4)
      cycle.again = cycle
      raises("cycle", json.encode, cycle)
      for _ = 1, 60 do wide = { wide, wide } end
      raises("larger than 64 MiB", json.encode, wide)
    ]], SLOW)
  end)

  it("refuses, before building them, values that could not fit in memory", function()
    script.run([[
      fails("--memory-limit", "too_large", json.decode("[" .. ("{},"):rep(3e5) .. "{}]"))
      same(900001, #json.decode('"\\"' .. ("{},"):rep(3e5) .. '"'))
    ]], { args = { "--memory-limit=8" } })
  end)

  it("brings seeded random values back the same", function()
    script.run([[
      math.randomseed(3)
      local function text(least)
        local points = {}
        for i = 1, math.random(0, 6) do
          local ranges =
            { math.random(least, 127), math.random(128, 0xD7FF), math.random(0xE000, 0x10FFFF) }
          points[i] = ranges[math.random(3)]
        end
        return utf8.char(table.unpack(points))
      end
      local function real()
        local number = string.unpack("d", string.pack("j", math.random(0)))
        return number - number == 0 and number or real()
      end
      local function value(depth)
        local kind = math.random(depth < 4 and 9 or 6)
        if kind <= 6 then
          return ({ json.null, math.random(2) == 1, math.random(0), math.random(99) / 4, real(),
            text(0) })[kind]
        end
        local group = kind == 7 and json.array() or {}
        for i = 1, math.random(0, depth == 0 and 20 or 4) do
          group[kind == 7 and i or text(1)] = value(depth + 1)
        end
        return group
      end
      for _ = 1, 1500 do
        local original = value(0)
        local encoded = json.encode(original)
        same(original, json.decode(encoded))
        same(encoded, json.encode(json.decode(encoded)))
      end
    ]], SLOW)
  end)
end)

describe("cjson", function()
  it("is lua-cjson, with the null of caucus.json", function()
    script.run [[
      local cjson, safe = require "cjson", require "cjson.safe"
      assert(cjson.null == json.null and safe.null == json.null)
      same("[1,null,3]", cjson.encode { 1, nil, 3 })
      same({ a = json.null }, cjson.decode '{"a":null}')
      raises("Expected", cjson.decode, "{")
      fails("Expected", nil, safe.new().decode "{")
      same("[true]", safe.encode { true })
    ]]
  end)

  it("is stopped at the memory limit, and loses no memory there", function()
    local agent = script.run([[
      local cjson, pad = require "cjson", {}
      raises("--memory-limit", cjson.decode, "[" .. ("[],"):rep(5e5) .. "0]")
      local text, list = '["' .. ("x"):rep(3e6) .. '"]', { ("x"):rep(3e6) }
      for i = 1, 80 do pad[i] = ("y"):rep(1e5) end
      for _ = 1, 40 do
        fails("--memory-limit", "limit", caucus.spawn(cjson.decode, text):wait())
        fails("--memory-limit", "limit", caucus.spawn(cjson.encode, list):wait())
      end
    ]], { args = { "--memory-limit=16", "--cpu-limit=20" } })
    assert.is_true(support.sanitized or agent:resident_kib() < 100 * 1024)
  end)

  it("refuses what would hang or exhaust the host", function()
    script.run([[
      local wide, cycle = ("x"):rep(1e4), {}
      for _ = 1, 60 do wide = { wide, wide } end
      cycle[1] = cycle
      for _, cjson in ipairs { require "cjson", require("cjson").new() } do
        raises("larger than 64 MiB", cjson.encode, wide)
        raises("excessive nesting", cjson.encode, cycle)
        raises("excessively sparse", cjson.encode, { [2e9] = 1 })
        cjson.encode_sparse_array(true)
        same('{"2000000000":1}', cjson.encode { [2e9] = 1 })
        cjson.encode_sparse_array(false, 0)
        raises("larger than 64 MiB", cjson.encode, { [2e9] = 1 })
        raises("at most 1000", cjson.decode_max_depth, 1e8)
        raises("at most 1000", cjson.encode_max_depth, 1e8)
        raises("too many nested", cjson.decode, ("["):rep(1e6))
        same(false, cjson.encode_keep_buffer(true))
      end
      fails("larger than 64 MiB", nil, require("cjson.safe").encode(wide))
    ]], SLOW)
  end)
end)
