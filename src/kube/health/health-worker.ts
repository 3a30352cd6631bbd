// The entry point of the worker processes that evaluate costly health rules.
import { serveTasks } from '../../lib/isolation/serve-tasks.ts';
import { evaluateHealth } from './index.ts';
import type { HealthRequest } from './isolated.ts';

serveTasks(({ objects, rule }: HealthRequest) => objects.map((object) => evaluateHealth(object, rule)));
