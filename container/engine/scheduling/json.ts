export { exactJson } from '../../../beans/json';
