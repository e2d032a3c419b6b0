import { testConstraintErrors } from '../../support/resilience/constraint-errors';

describe('in another jest file', testConstraintErrors);
