import { testConstraintErrors } from '../../support/resilience/constraint-errors';

describe('in one jest file', testConstraintErrors);
