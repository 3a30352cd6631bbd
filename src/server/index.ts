export { restrictAccess } from './access.ts';
export { createControllerRoutes } from './controller-routes.ts';
export { createDashboardRoutes, type DashboardSource } from './dashboard-routes.ts';
export { createMetricsRoutes } from './metrics-routes.ts';
export { type Address, type Routes, type Server, startServer } from './server.ts';
