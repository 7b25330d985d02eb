-- Seeded calls of the string and table functions that the host replaces. Stock Lua and an agent
-- each run this, and must give the same lines.
local ATOMS = {
  "a", "a", "b", "b", " ", ".", ".", "%s", "%S", "%a", "%w", "%d", "%p", "%(", "%.", "\0", "\200",
  "[ab]", "[^a]", "[a-c ]", "[%s(]", "[]a]", "[^]]", "[a-]", "[%a-z]", "[a-%%]", "[b-a]",
  "[\0-\255]",
}
local REPEATS = { "", "", "*", "*", "+", "-", "-", "?" }
local SPECIALS = { "()", "%b()", "%b()", "%baa", "%f[%w]", "%f[^a]", "%f[%z]", "%1", "%2", "$" }
local DEBRIS = { "(", ")", "[", "]", "%", "%b", "%f", "%0", "[^", "[%", "*", "-", "?", "+", "^" }
local BYTES = {
  "a", "a", "a", "b", "b", " ", " ", "(", "(", ")", "1", "]", "%", "-", "^", "$", "\0", "\200",
}
local REPLACEMENTS = {
  "", "x", "%0%0", "<%1>", "%2%1", "%%", "%", "%x", 7,
  { a = "A", b = false, [1] = 1.5, [" "] = {} },
  function(first, second) return first ~= "a" and (second or first) end,
  function() return true end,
}

local function pick(list)
  return list[math.random(#list)]
end

local function random_pattern(depth)
  local parts = { depth == 0 and math.random(5) == 1 and "^" or "" }
  for i = 2, math.random(2, 5) do
    local roll = math.random(40)
    parts[i] = roll == 1 and pick(DEBRIS) or roll <= 6 and pick(SPECIALS)
      or roll <= 12 and depth < 2 and "(" .. random_pattern(depth + 1) .. ")" or pick(ATOMS)
        .. pick(REPEATS)
  end
  return table.concat(parts)
end

local function random_subject()
  local parts = {}
  for i = 1, math.random(0, 8) do
    parts[i] = pick(BYTES):rep(math.random(3))
  end
  return table.concat(parts)
end

local function all_matches(...)
  local next_match, found = string.gmatch(...), {}
  repeat
    table.insert(found, { select(2, assert(pcall(next_match))) })
  until #found[#found] == 0
  return found
end

-- A function's name depends on what else is loaded, and Lua 5.4.4 blames the wrong argument of
-- table.remove.
local function gist(message)
  return (message:gsub("^[^ ]*:%d+: ", ""):gsub(" to '.-'", ""):gsub("#1 %(pos", "#2 (pos"))
end

return function(seed, rounds, show, emit)
  local function try(action, ...)
    local results = table.pack(pcall(action, ...))
    if not results[1] then results[2] = gist(results[2]) end
    local arguments = table.pack(...)
    for i = 1, arguments.n do
      if type(arguments[i]) == "function" then arguments[i] = "function" end
    end
    emit((show { arguments, results }:gsub("\n", "n")))
  end

  math.randomseed(seed)
  for _ = 1, rounds do
    local subject, pattern = random_subject(), random_pattern(0)
    local start = math.random(3) == 1 and math.random(-12, 12) or nil
    try(string.find, subject, pattern, start, math.random(10) == 1)
    try(string.match, subject, pattern, start)
    try(all_matches, subject, pattern, start)
    try(string.gsub, subject, pattern, pick(REPLACEMENTS), start)
  end

  local every_byte = ""
  for byte = 0, 255 do
    every_byte = every_byte .. string.char(byte)
  end
  for letter in every_byte:gmatch "." do
    try(string.gsub, every_byte, "%" .. letter, "")
  end
  for count = 198, 201 do
    for _, item in ipairs { "a?", "a*b", "a-b", "a+b", "c*ab" } do
      try(string.find, (item == "a?" and "a" or "ab"):rep(count), item:rep(count))
    end
  end
  for _, position in ipairs { math.mininteger, math.maxinteger, 0 } do
    try(string.find, "abc", "b?", position)
  end
  try(string.match, ("a"):rep(40), ("(a)"):rep(32))
  try(string.match, ("a"):rep(40), ("(a)"):rep(33))
  try(string.gsub, 123, 2, 4)
  try(string.gsub, "a", "a")
  try(string.rep, "", 3, "-")
  try(string.rep, "", "x")

  for _ = 1, rounds // 10 do
    local function list() return { table.unpack({ "a", "b", "c", "d" }, 1, math.random(0, 4)) } end
    local function position() return math.random(-1, 6) end
    try(table.insert, list(), position(), "new")
    try(table.remove, list(), math.random(3) > 1 and position() or nil)
    try(table.move, list(), position(), position(), position(),
      math.random(3) == 1 and list() or nil)
  end
  try(table.move, {}, -1, math.maxinteger, 1)
  try(table.move, {}, 1, 2, math.maxinteger)
  try(table.insert, {}, 1, 2, 3)
  try(table.remove, "text")
end
