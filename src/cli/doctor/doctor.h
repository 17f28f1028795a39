/* doctor.h: `overspill doctor`. */
#ifndef OVERSPILL_DOCTOR_H
#define OVERSPILL_DOCTOR_H

int doctor_main(int argc, char **argv);

#endif
