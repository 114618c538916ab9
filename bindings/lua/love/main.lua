-- Scroll through an endless mine with the arrow keys, and click to blast cells. Edits are saved on exit.

local delvegen = require("delvegen")

local CHUNK_SIDE, CELL_PIXELS, CAMERA_SPEED = 64, 6, 80
local camera, chunks = { x = 0, y = 0 }, {}
local world, colors, save_path

local function get_screen_size()
  if love.graphics then
    return love.graphics.getDimensions()
  end
  return 800, 600
end

local function get_chunk_key(cell)
  return math.floor(cell.x / CHUNK_SIDE) .. "," .. math.floor(cell.y / CHUNK_SIDE)
end

local function render_chunk(chunk)
  local materials, stages = world:fill(chunk, "material"), world:fill(chunk, "stage")
  local pixels = love.image.newImageData(CHUNK_SIDE, CHUNK_SIDE)
  pixels:mapPixel(function(x, y)
    local color, brightness = colors[materials[y * CHUNK_SIDE + x]], 1 - stages[y * CHUNK_SIDE + x] % 4 / 6
    return color[1] * brightness, color[2] * brightness, color[3] * brightness, 1
  end)
  chunk.image = love.graphics and love.graphics.newImage(pixels) or pixels
end

function love.load()
  -- The first write creates the save directory.
  love.filesystem.write("played", "")
  save_path = love.filesystem.getSaveDirectory() .. "/mine.dls"
  world = delvegen.generator("mine-world"):live(1, { chunk = CHUNK_SIDE })
  if love.filesystem.getInfo("mine.dls") then
    world:load(save_path)
  end
  colors = {}
  for index, material in ipairs(world:materials()) do
    local color = material.color
    colors[index - 1] = { math.floor(color / 65536) / 255, math.floor(color / 256) % 256 / 255, color % 256 / 255 }
  end
  if love.graphics then
    love.graphics.setDefaultFilter("nearest")
  end
end

local function get_key_state(key)
  return love.keyboard and love.keyboard.isDown(key) and 1 or 0
end

function love.update(seconds)
  camera.x = camera.x + (get_key_state("right") - get_key_state("left")) * CAMERA_SPEED * seconds
  camera.y = camera.y + (get_key_state("down") - get_key_state("up")) * CAMERA_SPEED * seconds
  local width, height = get_screen_size()
  world:set_view({ math.floor(camera.x), math.floor(camera.y), math.ceil(width / CELL_PIXELS), math.ceil(height / CELL_PIXELS) })
  local arrived, left = world:poll()
  for _, chunk in ipairs(left) do
    chunks[get_chunk_key(chunk)] = nil
  end
  for _, chunk in ipairs(arrived) do
    chunks[get_chunk_key(chunk)] = chunk
    render_chunk(chunk)
  end
  for _, rect in ipairs(world:take_dirty()) do
    if chunks[get_chunk_key(rect)] then
      render_chunk(chunks[get_chunk_key(rect)])
    end
  end
end

function love.mousepressed(x, y)
  world:blast(math.floor(camera.x + x / CELL_PIXELS), math.floor(camera.y + y / CELL_PIXELS), 8, 120)
end

function love.draw()
  for _, chunk in pairs(chunks) do
    love.graphics.draw(chunk.image, (chunk.x - camera.x) * CELL_PIXELS, (chunk.y - camera.y) * CELL_PIXELS, 0, CELL_PIXELS)
  end
end

function love.quit()
  world:save(save_path)
end
