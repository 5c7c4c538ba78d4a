import pytest

from lab.errors import UserError

RIG = (
    "devices={card: {kind: soundcard}, board: {kind: mic-node, port: /dev/none, baud: 3000000}}",
    "nodes=[{at: [2, 1, 1], array: {kind: line, mics: 6, spacing: 0.03}, device: board}]",
    "speakers=[{at: [1, 2, 1], device: card}, {at: [3, 2, 1], device: card, channel: 1}]",
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["sweep.room.rt60=[0.2, 0.3]"], "RT60 cannot be swept"),
        (["devices.board.baud=921600"], "6 channels x 16,000 Hz x 2 bytes x 10 bits on the wire = 1,920,000 baud"),
        (["devices.board.baud=2000000"], "or 2,037,895 with framing"),
        (["speakers.0.at={one_of: [[1, 2, 1]]}"], "cannot move"),
        (["speakers.1.device="], "set 'device: card'"),
        (["speakers.*.device="], "a real microphone requires a loudspeaker"),
        (["speakers.0.device=crad"], "no device 'crad'"),
        (["speakers.0.spl=70"], "needs a 'calibration'"),
        (["devices.card.calibration=80", "speakers.0.spl=90"], "'most_spl' is 85"),
        (["noise.snr=-20"], "clips above"),
        (["noise.kind=diffuse"], "cannot produce diffuse noise"),
        (["nodes.0.clock.ppm=20"], "only to simulated nodes"),
        (["nodes.0.channels=[1, 2]"], "2 channels for 6 microphones"),
        (["nodes.0.device="], "no node has a 'device'"),
        (["devices.board.port=virtual"], "requires a simulated room"),
        (["devices.board.kind=toaster"], "needs a 'kind'"),
        (["algorithms=[{use: processed, node: x}]"], "'processed' channel"),
        (["devices.x={kind: console, port: p, result: '('}"], "not a regular expression"),
        (["devices.x={kind: console, port: p, result: Heard}"], "needs a group for the word"),
    ],
)
def test_invalid_rig_is_rejected(workspace, options, message):
    workspace.check(*RIG)
    with pytest.raises(UserError, match=message):
        workspace.check(*RIG, *options)
