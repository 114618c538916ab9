-- Replaces conf.lua to run the LOVE example headless: it runs several frames, simulates a click and quits.

function love.conf(settings)
  settings.identity = "delvegen-mine"
  for _, module in ipairs({ "audio", "graphics", "joystick", "keyboard", "mouse", "sound", "window" }) do
    settings.modules[module] = false
  end
end

function love.errorhandler(message)
  io.stderr:write(debug.traceback(message), "\n")
  os.exit(1)
end

function love.run()
  local new_image, image_count = love.image.newImageData, 0
  function love.image.newImageData(...)
    image_count = image_count + 1
    return new_image(...)
  end
  love.load()
  -- An 800x600 view and its margin cover 4x4 chunks.
  while image_count < 16 do
    love.update(0.01)
  end
  love.mousepressed(192, 192)
  love.update(0.01)
  assert(image_count == 17)
  love.quit()
  return function()
    return 0
  end
end
