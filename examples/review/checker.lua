-- The delegate of reviewer.lua. It marks down drafts.

---@param payload { options: string[] }
---@return table<string, number> points By option.
function on_task(payload)
  local points = {}
  for _, id in ipairs(payload.options) do
    points[id] = id:find "^draft" and -10 or 0
  end
  return points
end
