import { transportSuite } from '../../unit/stomp/transport-suite';
import { brokerUrl } from './broker';

transportSuite(brokerUrl);
