-- Assertions for code that runs inside an agent, where busted is out of reach.
local expect = {}

local function show(value)
  if type(value) ~= "table" then
    return (math.type(value) or type(value) == "string") and ("%q"):format(value) or tostring(value)
  end
  local parts = {}
  for key, item in pairs(value) do
    table.insert(parts, show(key) .. "=" .. show(item))
  end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end
expect.show = show

-- Deep, and strict about integers and floats.
function expect.same(wanted, got)
  if show(wanted) ~= show(got) then
    error(("expected %s, got %s"):format(show(wanted), show(got)), 2)
  end
end

local function holds(text, message)
  return type(message) == "string" and message:find(text, 1, true)
end

function expect.raises(text, action, ...)
  local ok, message = pcall(action, ...)
  if ok or not holds(text, message) then
    error(("expected an error with '%s', got %s, %s"):format(text, ok, show(message)), 2)
  end
end

-- The rest are the results of a call.
function expect.fails(text, code, value, message, actual_code)
  if value ~= nil or not holds(text, message) or code ~= actual_code then
    local got = show { value, message, actual_code }
    error(("expected nil, '%s', %s; got %s"):format(text, code, got), 2)
  end
end

return expect
