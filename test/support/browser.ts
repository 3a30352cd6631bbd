import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { findOptionalProgram } from './programs.ts';

const ACTION_TIMEOUT_MS = 90_000;
export const CHROMIUM_PATH = findOptionalProgram('chromium', 'chromium-browser', 'google-chrome');

/** Runs Chromium for the enclosing suite. Returns a function that opens `url` in a new browser context. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: CHROMIUM_PATH, args: ['--disable-gpu', '--disable-quic'] });
  });
  afterAll(() => browser?.close());

  return async function openPage(url, { hasFakeClock = false, ...options } = {}) {
    const context = await browser.newContext({ locale: 'en-GB', timezoneId: 'Asia/Tokyo', ...options });
    onTestFinished(() => context.close());
    context.setDefaultTimeout(ACTION_TIMEOUT_MS);
    if (hasFakeClock) await context.clock.install();
    const page = await context.newPage();
    const consoleMessages = [];
    page.on('console', (message) => consoleMessages.push(message.text()));
    page.on('pageerror', (error) => consoleMessages.push(error.message));
    await page.goto(url);
    const expectTexts = (selector, tab = page) => expect.poll(() => tab.locator(selector).allTextContents());
    return { page, consoleMessages, expectTexts };
  };
}
