// The entry point of the worker processes that evaluate costly checks.
import { serveTasks } from '../../lib/isolation/serve-tasks.ts';
import { evaluatePredicate } from './predicate.ts';

serveTasks(evaluatePredicate);
