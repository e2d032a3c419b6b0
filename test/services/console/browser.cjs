const { existsSync } = require('node:fs');
const { delimiter, join } = require('node:path');
const { chromium } = require('playwright-core');

exports.launchChromium = function launchChromium() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, 'chromium'))
    .find((file) => existsSync(file));
  if (!executablePath) throw new Error("chromium is not on the PATH; install Debian's chromium package");
  return chromium.launch({ executablePath, args: ['--disable-lcd-text'] });
};
