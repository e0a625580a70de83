-- What a user does in Neovim. It writes what it saw, as JSON, to the file named by $SEEN.
local PATIENCE = 300000
local seen = { messages = {} }

local function wait(what, condition)
  assert(vim.wait(PATIENCE, condition, 50), "gave up waiting for " .. what)
end

local function session()
  vim.lsp.handlers["window/showMessage"] = function(_, params)
    table.insert(seen.messages, params.message)
  end
  vim.cmd.edit("app/db.py")
  wait("an error", function()
    return #vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR }) > 0
  end)
  seen.diagnostics = vim.tbl_map(function(found)
    local text = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})
    return { vim.diagnostic.severity[found.severity], text[1] }
  end, vim.diagnostic.get(0))

  vim.cmd("CodeEraser probe")
  wait("the probe", function()
    return #seen.messages > 0
  end)

  local last = vim.diagnostic.get(0)[2]
  vim.api.nvim_win_set_cursor(0, { last.lnum + 1, last.col })
  vim.lsp.buf.hover()
  wait("the hover", function()
    return vim.b.lsp_floating_preview
  end)
  local popup = vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview)
  seen.hover = table.concat(vim.api.nvim_buf_get_lines(popup, 0, -1, true), "\n")

  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      return action.title:find("environment") ~= nil
    end,
  })
  wait("the quick fix", function()
    return #vim.diagnostic.get(0) == 1
  end)
  vim.cmd.write()
  vim.fn.writefile({ vim.json.encode(seen) }, vim.env.SEEN)
end

local succeeded, problem = pcall(session)
if not succeeded then
  io.stderr:write(problem, "\n", vim.inspect(seen), "\n")
  vim.cmd("cquit")
end
vim.cmd("quitall")
