"""--gpu, on a machine where CUDA and nvidia-smi number the cards differently."""

from tests import harness
from tests.cli.support import MachineCase, uuid
from tests.harness import MIB, OVERSPILL, simulator_only
from tests.job.support import GPU_PUPPET

LIST_CARDS = [GPU_PUPPET, "uuid 0", "uuid 1", "uuid 2"]


@simulator_only
class Choice(MachineCase):
    def setUp(self):
        super().setUp()
        self.env = self.machine("1G,4G,2G", "--fastest", "2,0,1")

    def choose(self, choice, **variables):
        """The cards that the job sees, as nvidia-smi numbers them, or the refusal."""
        env = {**self.env, **variables}
        preload = f"{harness.LIBRARY}:{env.get('LD_PRELOAD', '')}"
        answers = []
        for status, output, said in [
            self.command({**env, "LD_PRELOAD": preload, "OVERSPILL_GPU": choice}, *LIST_CARDS),
            self.command(env, OVERSPILL, "--gpu", choice, *LIST_CARDS),
        ]:
            cards = [int(word) & 0xF for word in output.split() if word != "-1"]
            answers.append(status or cards)
            self.said = said
        self.assertEqual(answers[0], answers[1], "the variable and the option differ")
        return answers[0]

    def test_numbers_are_those_of_nvidia_smi(self):
        self.assertEqual(self.choose("1"), [1])
        self.assertIn("card 1 is now cuda:0", self.said)
        self.assertEqual(self.choose("1, 0\r"), [1, 0])
        self.assertIn("card 1 is now cuda:0, card 0 is now cuda:1", self.said)

    def test_uuids_whole_or_begun(self):
        self.assertEqual(self.choose(f"{uuid(2)},{uuid(0)[:12].lower()},{uuid(1)[4:]}"), [2, 0, 1])

    def test_auto_takes_the_card_with_most_free(self):
        self.assertEqual(self.choose("auto"), [1])
        self.program(self.env, card=2).ask("allocate", 3000 * MIB)
        self.assertEqual(self.choose("auto"), [2])

    def test_it_stays_within_what_a_scheduler_allows(self):
        # These are CUDA's numbers: cards 2 and 0.
        self.assertEqual(self.choose("auto", CUDA_VISIBLE_DEVICES="0,1"), [2])
        self.assertEqual(self.choose("0", CUDA_VISIBLE_DEVICES="0,1"), [0])
        self.assertEqual(self.choose("1", CUDA_VISIBLE_DEVICES="0,1"), 125)
        self.assertIn("card 1 is outside CUDA_VISIBLE_DEVICES=0,1", self.said)
        by_bus = {"CUDA_VISIBLE_DEVICES": "0,1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        self.assertEqual(self.choose("auto", **by_bus), [1])
        self.assertEqual(self.choose("auto", CUDA_VISIBLE_DEVICES=uuid(0)), [0])
        for nothing in ("", "-1", f"bad,{uuid(0)}"):
            self.assertEqual(self.choose("auto", CUDA_VISIBLE_DEVICES=nothing), 125)

    def test_a_card_that_does_not_exist_lists_those_that_do(self):
        for choice in ("3", "-1", "0,0", "0,auto", "GPU-5133", "cuda:0", ",", "4294967296"):
            self.assertEqual(self.choose(choice), 125, choice)
            for card in range(3):
                self.assertRegex(self.said, rf"\n  {card}  .* free of .*{uuid(card)}")

    def test_without_nvml_it_says_why(self):
        self.env = self.machine("1G", "--set", "nvml=broken")
        self.assertEqual(self.choose("0"), 125)
        self.assertIn("cannot list the cards", self.said)
