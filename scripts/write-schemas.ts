// Writes the JSON schemas that editors use, from the validators that Rungs itself uses.
import { mkdirSync, writeFileSync } from 'node:fs';
import { buildJsonSchemas } from '../src/config/json-schemas.ts';

const directory = 'config/schemas/';
mkdirSync(directory, { recursive: true });
for (const [name, text] of Object.entries(buildJsonSchemas())) writeFileSync(directory + name, text);
